package node

import "strings"

// The scripts' names, which are their $0 and so show in a process list.
const (
	BridgeScript  = "runtimewait-bridge"
	SurveyScript  = "runtimewait-survey"
	FilesScript   = "runtimewait-files"
	PodScript     = "runtimewait-pod"
	ServiceScript = "runtimewait-service"
)

// Marker begins each line of a script's report, which a login script's own output may precede.
const Marker = "@runtimewait\t"

// Script returns the command that runs a shell script with the given arguments.
func Script(name, source string, args ...string) []string {
	return append([]string{"sh", "-c", oneLine(source), name}, args...)
}

var printfEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `'`, `\047`, `%`, `%%`)

// oneLine returns a script that does what source does, in one line and with no comments, since a caller's
// function may log every command. The node's printf puts the line breaks back.
func oneLine(source string) string {
	lines := codeLines(source)
	if len(lines) == 1 {
		return lines[0]
	}
	return `eval "$(printf '` + printfEscaper.Replace(strings.Join(lines, "\n")) + `')"`
}

// onePerlLine is oneLine for perl, to which a line break is a space.
func onePerlLine(source string) string { return strings.Join(codeLines(source), " ") }

// codeLines drops indentation, empty lines and comments. It does not parse: a "#" begins a comment at the start of
// a line and between two spaces. A test checks that this changes none of the project's scripts.
func codeLines(source string) []string {
	var lines []string
	for line := range strings.SplitSeq(source, "\n") {
		code, _, _ := strings.Cut(strings.TrimLeft(line, "\t"), " # ")
		if code != "" && !strings.HasPrefix(code, "#") {
			lines = append(lines, code)
		}
	}
	return lines
}

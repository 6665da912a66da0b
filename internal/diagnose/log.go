package diagnose

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// The texts of daemons' logs that this package recognizes.
var (
	klogHeader = text.Pattern(`^([IWEF])\d{4} [\d:.]+ +\d+ \S+\] `)
	// terminalHeader is how logrus writes to a terminal.
	terminalHeader = text.Pattern(`^(DEBU|INFO|WARN|ERRO|FATA|PANI) ?\[[^\]]*\] *`)
	logField       = text.Pattern(`(?:^|[\s{,])"?(level|msg|error)(?:=|":)("(?:[^"\\]|\\.)*"|[^\s,}]+)`)
	logTime        = text.Pattern(`\btime(?:=|":)"([^"]+)"`)
	crash          = text.Pattern(`^(?:(?:panic|fatal error|containerd): |failed to start daemon\b)`)
	// goError is the form in which dockerd, Podman and k0s print the error that ends them: with no level and no time.
	goError = text.Pattern(`^(?:Error: |Status: |[a-z]+ [^:]*: |dockerd )`)
	// scriptError is a form of goError that scripts use too.
	scriptError = text.Pattern(`^(?:Error: |dockerd )`)
	// complaint is Go's error about a file, or has a word that errors have.
	complaint = text.Pattern(`^[a-z]+ /\S*: |(?i)\b(?:fail(?:ed|ure)?|error|fatal|unable|unknown|invalid|cannot|can't|no such|not found|denied|refused|killed|segmentation fault|not permitted|read-only|no space|in use|needs to)\b`)
	timeout   = text.Pattern(`(?i)\b(?:timeout|timed out|deadline exceeded)\b`)
	// harmless lines are those that healthy daemons log too, and a shell's trace.
	harmless = text.Pattern(`(?i)failed to load cni|cni config|skip(?:ping)? (?:loading )?plugin|failed to initialize a tracing|^modprobe: |nm-cloud-setup|` +
		`level=info .*module=grpc|^\++ `)
	runBegins = text.Pattern(`msg(?:=\\?|":)"(?:starting containerd\\?"|Starting up"|Starting (?:CRI-O|k3s|rke2) )`)
)

// severity is how much a line says about a failure.
type severity int

const (
	routine   severity = iota // it is only the last line
	warning                   // a warning, with nothing logged after it
	lastError                 // an error, likewise
	exitError                 // an error with no level, which is how some daemons end
	fatal
)

// excerpt is the one line of a log that a message quotes.
type excerpt struct {
	text     string // safe to print
	severity severity
	path     string // "" for the journal
}

// pick is the one rule for choosing a line from a journal or a file. Of the latest run, it takes the last fatal line, or else
// an error at the very end, or else the last message. Healthy daemons log errors too, so one that the daemon outlived does not count.
func pick(lines []string) excerpt {
	var found excerpt
	atEnd := true
	lines = lines[latestRun(lines):]
	crashSite := ""
	for i, line := range slices.Backward(lines) {
		if function, isFrame := strings.CutPrefix(line, frameMarker); isFrame {
			crashSite = function
			continue
		}
		level, message := parseLine(line)
		isError := level == "error" || level == "" && complaint().MatchString(message)
		switch {
		case level == "fatal" || level == "panic":
			message = withEarlierError(message, lines[:i])
			return excerpt{text: quote(message + describeCrashSite(crashSite)), severity: fatal}
		case found.severity >= lastError || harmless().MatchString(strings.TrimSpace(line)):
		case isError && atEnd && level == "":
			found = excerpt{text: withEarlierError(message, lines[:i]), severity: exitError}
		case isError && atEnd:
			found = excerpt{text: message, severity: lastError}
		case found.text == "" && level == "warning":
			found = excerpt{text: join(warningsJustBefore(line, lines[:i]), " | ", message), severity: warning}
		case found.text == "" && level != "":
			found.text = message
		}
		// A line with no level, such as a tip on usage, continues the one before it.
		atEnd = atEnd && level == ""
	}
	found.text = quote(found.text)
	return found
}

// withEarlierError adds the error before a timeout, since a timeout says only what did not happen.
func withEarlierError(last string, earlier []string) string {
	if !timeout().MatchString(last) {
		return last
	}
	for _, line := range slices.Backward(earlier) {
		level, message := parseLine(line)
		if level == "error" && !harmless().MatchString(line) && !timeout().MatchString(message) {
			return message + " | " + last
		}
	}
	return last
}

// frameMarker begins the one frame of a Go stack trace that the scripts keep.
const frameMarker = "runtimewait-frame "

// describeCrashSite says where a panic happened, which its own line often does not.
func describeCrashSite(function string) string {
	if function == "" {
		return ""
	}
	site := ", in " + path.Base(function)
	// Every runtime keeps its state in bolt, which panics on a damaged file.
	if strings.Contains(site, "bolt.") {
		site += ": one of its database files (*.db) may be damaged"
	}
	return site
}

// warningsJustBefore returns the warnings that were logged in one go with a line. A daemon splits a long
// warning into several lines, of which the first says what is the matter.
func warningsJustBefore(last string, earlier []string) string {
	const oneGo = 100 * time.Millisecond
	end := stampOf(last)
	var warnings string
	for _, line := range slices.Backward(earlier) {
		level, message := parseLine(line)
		if level != "warning" || end.IsZero() || end.Sub(stampOf(line)) > oneGo || harmless().MatchString(line) {
			break
		}
		warnings = join(message, " | ", warnings)
	}
	return warnings
}

// latestRun returns the index of the line with which the daemon last started, or 0.
func latestRun(lines []string) int {
	for i, line := range slices.Backward(lines) {
		if runBegins().MatchString(line) {
			return i
		}
	}
	return 0
}

// mostSevere prefers the earlier of two that are as severe.
func mostSevere(candidates []excerpt) excerpt {
	var worst excerpt
	for _, candidate := range candidates {
		if worst.text == "" || candidate.severity > worst.severity {
			worst = candidate
		}
	}
	return worst
}

// ofLiveDaemon introduces a line of a daemon that still runs. It is "" unless that line reports trouble.
func (e excerpt) ofLiveDaemon() string {
	switch e.severity {
	case fatal:
		return "it logged: " + e.text
	case warning, lastError:
		return "its last log line is: " + e.text
	}
	return ""
}

// stampOf returns the zero time for a line that has none.
func stampOf(line string) time.Time {
	match := logTime().FindStringSubmatch(line)
	if match == nil {
		return time.Time{}
	}
	stamp, _ := time.Parse(time.RFC3339, match[1])
	return stamp
}

var levelsByLetter = map[byte]string{'D': "debug", 'I': "info", 'W': "warning", 'E': "error", 'F': "fatal", 'P': "panic"}

// parseLine reads logrus's text and JSON formats and klog's. Any other line has no level.
// Fields other than the message and the error are dropped: they hold times, IDs and whole configs.
func parseLine(line string) (level, message string) {
	line = text.WithoutControls(line)
	if crash().MatchString(line) {
		return "fatal", line
	}
	if header := klogHeader().FindString(line); header != "" {
		return levelsByLetter[header[0]], line[len(header):]
	}
	if header := terminalHeader().FindString(line); header != "" {
		return levelsByLetter[header[0]], strings.Join(strings.Fields(line[len(header):]), " ")
	}
	fields := map[string]string{}
	for _, field := range logField().FindAllStringSubmatch(line, -1) {
		value, err := strconv.Unquote(field[2])
		if err != nil {
			value = field[2]
		}
		if fields[field[1]] == "" {
			fields[field[1]] = value
		}
	}
	// k0s logs each line of its containerd as a message of its own.
	if strings.Contains(line, " component=containerd stream=") {
		return parseLine(fields["msg"])
	}
	if fields["level"] == "" {
		return "", line
	}
	return fields["level"], join(fields["msg"], ": ", fields["error"])
}

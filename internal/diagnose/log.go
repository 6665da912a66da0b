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
	crash          = text.Pattern(`^(?:panic|fatal error|containerd|failed to start daemon): `)
	complaint      = text.Pattern(`(?i)\b(?:fail(?:ed|ure)?|error|fatal|unable|unknown|invalid|cannot|can't|no such|not found|denied|refused|killed|segmentation fault)\b`)
	timeout        = text.Pattern(`(?i)\b(?:timeout|timed out|deadline exceeded)\b`)
	// harmless lines are those that healthy daemons log too, and our own, which may share a job's output with the daemon's.
	// A line about the test pod repeats the error that the message quotes already, with a UID that changes.
	harmless = text.Pattern(`(?i)failed to load cni|cni config|skip(?:ping)? (?:loading )?plugin|failed to initialize a tracing|^modprobe: |nm-cloud-setup|` +
		`level=info .*module=grpc|^runtimewait: |^fix: |runtimewait-test-pod`)
	runBegins = text.Pattern(`msg(?:=\\?|":)"(?:starting containerd\\?"|Starting up"|Starting (?:CRI-O|k3s|rke2) )`)
)

// severity is how much a line says about a failure.
type severity int

const (
	routine   severity = iota // it is only the last line
	lastError                 // an error, with nothing logged after it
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
		case found.severity == lastError || harmless().MatchString(strings.TrimSpace(line)):
		case isError && atEnd && level == "": // dockerd prints the error that ends it with no level
			found = excerpt{text: withEarlierError(message, lines[:i]), severity: lastError}
		case isError && atEnd:
			found = excerpt{text: message, severity: lastError}
		case found.text == "" && level == "warning":
			found.text = join(warningsJustBefore(line, lines[:i]), " | ", message)
		case found.text == "":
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

// inUse introduces a line of a daemon that still runs.
func (e excerpt) inUse() string {
	switch {
	case e.text == "":
		return ""
	case e.severity == fatal:
		return "it logged: " + e.text
	}
	return "its last log line is: " + e.text
}

// logFile is the end of a log.
type logFile struct {
	// owner is the PID whose output it is, or namedLog or usualLog.
	owner   string
	path    string
	written time.Duration
	lines   []string
}

const (
	namedLog = "named" // the caller named it
	usualLog = "usual" // the catalog has its path
	// maxLogFile is the most that the script prints of one.
	maxLogFile = 32768
)

func (r *report) parseLog(owner, path, body string) logFile {
	written, content, _ := strings.Cut(body, "\n")
	// The first line is cut, perhaps inside a password. The size is not exact, since line endings were converted.
	if len(content) > maxLogFile*3/4 {
		_, content, _ = strings.Cut(content, "\n")
	}
	return logFile{owner: owner, path: path, written: r.clock.ofFile(written), lines: strings.Split(strings.TrimSpace(content), "\n")}
}

// logsOf returns the files that a runtime's log may be in, whether it runs or not.
func (r *report) logsOf(d daemon, s socket) []logFile {
	var files []logFile
	for _, file := range r.logs {
		// A port may lead on to another machine, of which this one's logs say nothing.
		isUsual := file.owner == usualLog && slices.Contains(d.LogFiles, file.path) && !isTCP(s.path)
		if isUsual || file.owner == namedLog && !s.related {
			files = append(files, file)
		}
	}
	return files
}

// writtenSince leaves out the files that are left over from before a time.
func writtenSince(files []logFile, since time.Duration) []logFile {
	return slices.DeleteFunc(slices.Clone(files), func(file logFile) bool { return file.written+clockError < since })
}

func (f logFile) pick() excerpt {
	line := pick(f.lines)
	line.path = f.path
	return line
}

func pickFromEach(files []logFile) []excerpt {
	var lines []excerpt
	for _, file := range files {
		lines = append(lines, file.pick())
	}
	return lines
}

func (f logFile) beforeLatestRun() logFile {
	f.lines = f.lines[:latestRun(f.lines)]
	return f
}

// lastStamp returns the time of the last line that has one, or the zero time.
func (f logFile) lastStamp() time.Time {
	for _, line := range slices.Backward(f.lines) {
		if stamp := stampOf(line); !stamp.IsZero() {
			return stamp
		}
	}
	return time.Time{}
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

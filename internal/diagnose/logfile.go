package diagnose

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Unlike a unit's journal, a file may be shared with a script and its tools, and has the lines of earlier runs.
// This file finds the lines that are the daemon's own.

// logFile is the end of a log.
type logFile struct {
	// owner is the PID whose output it is, or namedLog or usualLog.
	owner   string
	path    string
	written time.Duration
	lines   []string
	clock   clock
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
	lines := strings.Split(strings.TrimSpace(content), "\n")
	return logFile{owner: owner, path: path, written: r.clock.ofFile(written), lines: lines, clock: r.clock}
}

// logsOf returns the files that a runtime's log may be in, whether it runs or not.
func (r *report) logsOf(d daemon, s socket) []logFile {
	isClients := func(line string) bool {
		return strings.Contains(line, "/"+path.Base(s.path)) && text.ContainsAny(line, "connect", "dial")
	}
	var files []logFile
	for _, file := range r.logs {
		// A port may lead on to another machine, of which this one's logs say nothing.
		isUsual := file.owner == usualLog && slices.Contains(d.LogFiles, file.path) && !isTCP(s.path)
		if isUsual || file.owner == namedLog && !s.related {
			file.lines = slices.DeleteFunc(slices.Clone(file.lines), isClients)
			files = append(files, file)
		}
	}
	return files
}

// writtenSince leaves out the files and the lines that are left over from before a time.
func writtenSince(files []logFile, since time.Duration) []logFile {
	var recent []logFile
	for _, file := range files {
		if file.written+clockError < since {
			continue
		}
		for i, line := range slices.Backward(file.lines) {
			stamp := stampOf(line)
			if stamp.IsZero() || file.clock.ofWall(stamp)+clockError >= since {
				continue
			}
			file.lines = file.lines[i+1:]
			// An old run's exit error has no time. Only the file's very last line is known to be recent.
			if len(file.lines) > 1 && stampOf(file.lines[0]).IsZero() {
				file.lines = file.lines[1:]
			}
			break
		}
		recent = append(recent, file)
	}
	return recent
}

func (f logFile) pick() excerpt {
	line := pick(upToExitError(f.ownLines()))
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

// ownLines keeps the latest run's lines that have the format in which it began, and the forms in which a daemon exits.
func (f logFile) ownLines() []string {
	lines := f.lines[latestRun(f.lines):]
	// A supervisor has Kubernetes built in, which logs in a format of its own.
	hasKubernetes := f.isSupervisors()
	isBuiltIn := func(line string) bool { return hasKubernetes && formatOf(line) == "klog" }
	var ownFormat string
	for _, line := range lines {
		if level, _ := parseLine(line); level == "info" && !isBuiltIn(line) {
			ownFormat = formatOf(line)
			break
		}
	}
	// containerd puts its name before its exit error.
	whole := strings.Join(f.lines, "\n")
	onlyContainerd := strings.Contains(whole, `msg="starting containerd"`) && !strings.Contains(whole, `msg="Starting up"`)
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		switch level, _ := parseLine(line); {
		case strings.HasPrefix(line, frameMarker), crash().MatchString(line), beginsWithDaemon(line), isBuiltIn(line):
			return false
		case level == "":
			return onlyContainerd || !goError().MatchString(line)
		}
		return ownFormat != "" && formatOf(line) != ownFormat
	})
}

func (f logFile) isSupervisors() bool {
	return slices.ContainsFunc(runtimes.All, func(d daemon) bool {
		starts := func(line string) bool { return strings.Contains(line, `"Starting `+d.Process+" ") }
		return d.Supervisor && (slices.Contains(d.LogFiles, f.path) || slices.ContainsFunc(f.lines, starts))
	})
}

// beginsWithDaemon reports whether a line begins with a daemon's name or path and a colon, as the dynamic loader's errors do.
func beginsWithDaemon(line string) bool {
	firstWord, _, _ := strings.Cut(line, " ")
	program, hasColon := strings.CutSuffix(firstWord, ":")
	return hasColon && slices.ContainsFunc(runtimes.All, func(d daemon) bool { return d.Process == path.Base(program) })
}

// upToExitError drops what a script has printed after the daemon's exit error, which is the first error after the last line
// with a level. Without such a line, each error may be another run's, so it is the last that is not worded as a script's.
func upToExitError(lines []string) []string {
	end := len(lines)
	likeliest := end
	for i, line := range slices.Backward(lines) {
		level, message := parseLine(line)
		if level != "" {
			return lines[:end]
		}
		if !complaint().MatchString(message) || harmless().MatchString(line) {
			continue
		}
		if likeliest == len(lines) && !scriptError().MatchString(line) {
			likeliest = i
		}
		end = i + 1
	}
	return lines[:min(likeliest+1, len(lines))]
}

// formatOf tells loggers apart. crictl and ctr use the same library as containerd, but leave out the nanoseconds.
func formatOf(line string) string {
	line = text.WithoutControls(line)
	switch {
	case klogHeader().MatchString(line):
		return "klog"
	case terminalHeader().MatchString(line):
		return "terminal"
	case stampOf(line).Nanosecond() != 0:
		return "precise"
	}
	return "plain"
}

func (f logFile) beforeLatestRun() logFile {
	f.lines = f.lines[:latestRun(f.lines)]
	return f
}

func (f logFile) latestRunIsDated() bool {
	return slices.ContainsFunc(f.lines[latestRun(f.lines):], func(line string) bool { return !stampOf(line).IsZero() })
}

package diagnose

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// Every log text that this package recognizes is here.
var (
	journalEntry = text.Pattern(`^\[ *([\d.]+)\] \S+ (\S+?)(?:\[\d+\])?: (.*)`)
	unitPrefix   = text.Pattern(`^\S+: `)
	programPath  = text.Pattern(`^\{ path=(\S+)`)

	systemdKilled   = text.Pattern(`code=killed|OOM killer|^Watchdog`)
	systemdNoExec   = text.Pattern(`^Main process exited.*203/EXEC`)
	systemdBegins   = text.Pattern(`^(?:Starting|Started|Listening on) |^Failed to load environment files`)
	systemdEnds     = text.Pattern(`^(?:Failed with result|Deactivated successfully|Succeeded|Scheduled restart job|Unit .*entered failed state)`)
	systemdFailure  = text.Pattern(`(?i)^(?:(?:main|control) process exited|failed to (?:load|create|run)|failed at step|watchdog timeout)|OOM killer`)
	systemdTimeout  = text.Pattern(`^[\w-]+ operation timed out`)
	systemdDeclines = text.Pattern(`^Dependency failed|(?:was|being) skipped`)

	klogHeader  = text.Pattern(`^([IWEF])\d{4} [\d:.]+ +\d+ \S+\] `)
	logField    = text.Pattern(`(?:^|[\s{,])"?(level|msg|error)(?:=|":)("(?:[^"\\]|\\.)*"|[^\s,}]+)`)
	crash       = text.Pattern(`^(?:panic|fatal error|containerd|failed to start daemon): `)
	complaint   = text.Pattern(`(?i)\b(?:fail(?:ed|ure)?|error|fatal|unable|unknown|invalid|cannot|can't|no such|not found|denied)\b`)
	harmless    = text.Pattern(`(?i)failed to load cni|cni config|skip(?:ping)? (?:loading )?plugin|failed to initialize a tracing|^modprobe: |nm-cloud-setup`)
	daemonStart = text.Pattern(`msg="starting containerd"`)
)

// run is what the journal has on one start of a unit.
type run struct {
	began, ended time.Duration // ended is 0 while it goes on
	lines        []string      // the daemon's own
	summary      string        // systemd's first word on a failure
	timedOut     time.Duration // when, if it did
	declined     string        // why systemd has since not started the unit
}

func (r run) length() time.Duration { return r.ended - r.began }

type entry struct {
	at      time.Duration
	message string
}

// parseJournal takes the newest entry first, and returns the oldest run first.
func parseJournal(journal string, since time.Duration) []run {
	var bySystemd, byDaemon []entry
	for _, line := range slices.Backward(strings.Split(journal, "\n")) {
		switch fields := journalEntry().FindStringSubmatch(line); {
		case fields == nil || seconds(fields[1]) < since:
		case fields[2] == "systemd":
			bySystemd = append(bySystemd, entry{seconds(fields[1]), unitPrefix().ReplaceAllString(fields[3], "")})
		// systemd's child "(name)" says why an exec failed, but journald files that under the unit only at times.
		case !strings.HasPrefix(fields[2], "("):
			byDaemon = append(byDaemon, entry{seconds(fields[1]), fields[3]})
		}
	}
	runs, i := runsOf(bySystemd), 0
	// The start of the oldest run may be beyond the size limit.
	if len(byDaemon) > 0 && len(runs) == 0 {
		runs = []run{{began: byDaemon[0].at}}
	}
	for _, e := range byDaemon {
		// A line can be filed before the news of its daemon's start, or after that of its exit. It goes to the nearer run.
		for i+1 < len(runs) && runs[i+1].began-e.at < e.at-runs[i].ended {
			i++
		}
		if r := &runs[i]; r.timedOut == 0 || e.at < r.timedOut { // what follows a timeout is only the shutdown
			r.began, r.lines = min(r.began, e.at), append(r.lines, e.message)
		}
	}
	return runs
}

func runsOf(bySystemd []entry) []run {
	var runs []run
	for _, e := range bySystemd {
		if len(runs) == 0 || runs[len(runs)-1].ended != 0 && systemdBegins().MatchString(e.message) {
			runs = append(runs, run{began: e.at})
		}
		switch r := &runs[len(runs)-1]; {
		case systemdEnds().MatchString(e.message):
			r.ended = cmp.Or(r.ended, e.at)
		case systemdDeclines().MatchString(e.message):
			r.declined, r.ended = e.message, cmp.Or(r.ended, e.at)
		case r.summary != "":
		case systemdTimeout().MatchString(e.message):
			r.summary, r.timedOut = e.message, e.at
		case systemdFailure().MatchString(e.message):
			r.summary = e.message
		}
	}
	return runs
}

func (u *unit) lastRun() run {
	if len(u.runs) == 0 {
		return run{}
	}
	return u.runs[len(u.runs)-1]
}

func (u *unit) lastEndedRun() run {
	for _, r := range slices.Backward(u.runs) {
		if r.ended != 0 {
			return r
		}
	}
	return run{}
}

// failure explains why the unit's latest run ended. fromFile is set if that is from its log file.
func (u *unit) failure() (line string, fromFile bool) {
	r := u.lastEndedRun()
	if r.ended == 0 {
		return "", false
	}
	if lines := u.fileLinesSince(r.began); lines != nil {
		line = fatalLine(lines, true)
		// The runtime of the run in progress has not got as far as its failure.
		if start := lastStart(lines); line == "" && u.lastRun().ended == 0 {
			line = fatalLine(lines[:start], true)
		}
		if line != "" {
			return line, true
		}
	}
	if program := programPath().FindStringSubmatch(u.properties["ExecStart"]); program != nil && systemdNoExec().MatchString(r.summary) {
		return quote(program[1]) + " is missing or cannot be run (status=203/EXEC)", false
	}
	if r.timedOut != 0 {
		return join("it timed out", "; its last log line was: ", lastLine(r.lines)), false
	}
	// A daemon that was killed had no chance to say why.
	return cmp.Or(fatalLine(r.lines, !systemdKilled().MatchString(r.summary)), quote(r.summary)), false
}

// lastWords returns the last thing that the run in progress logged.
func (u *unit) lastWords() (line string, fromFile bool) {
	r := u.lastRun()
	if r.ended != 0 {
		return "", false
	}
	if lines := u.fileLinesSince(cmp.Or(r.began, u.time("ExecMainStart"))); lines != nil {
		return cmp.Or(fatalLine(lines, false), lastLine(lines)), true
	}
	return lastLine(r.lines), false
}

// fileLinesSince returns the log file's tail, unless it is left over from an earlier run.
func (u *unit) fileLinesSince(began time.Duration) []string {
	const rounding = 2 * time.Second
	if began == 0 || u.file.written+rounding < began {
		return nil
	}
	return u.file.lines
}

func lastStart(lines []string) int {
	for i, line := range slices.Backward(lines) {
		if daemonStart().MatchString(line) {
			return i
		}
	}
	return 0
}

// fatalLine returns the line that a daemon died with. Healthy daemons log errors too, so an
// error that is not marked as fatal counts only if the daemon exited with nothing else logged after it.
func fatalLine(lines []string, exited bool) string {
	var lastError string
	atEnd := exited
	for _, line := range slices.Backward(lines[lastStart(lines):]) {
		level, message := parseLine(line)
		if level == "fatal" || level == "panic" {
			return quote(message)
		}
		if atEnd && (level == "error" || level == "" && complaint().MatchString(message)) && !harmless().MatchString(message) {
			lastError = cmp.Or(lastError, message)
		}
		atEnd = atEnd && level == ""
	}
	return quote(lastError)
}

func lastLine(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if _, message := parseLine(line); !harmless().MatchString(message) {
			return quote(message)
		}
	}
	return ""
}

// parseLine reads logrus's text and JSON formats and klog's. Any other line has no level.
// Fields other than the message and the error are dropped: they hold times, IDs and whole configs.
func parseLine(line string) (level, message string) {
	line = text.WithoutControls(line)
	if crash().MatchString(line) {
		return "fatal", line
	}
	if header := klogHeader().FindStringSubmatch(line); header != nil {
		return map[string]string{"I": "info", "W": "warning", "E": "error", "F": "fatal"}[header[1]], line[len(header[0]):]
	}
	fields := map[string]string{}
	for _, field := range logField().FindAllStringSubmatch(line, -1) {
		value, err := strconv.Unquote(field[2])
		if err != nil {
			value = field[2]
		}
		fields[field[1]] = cmp.Or(fields[field[1]], value)
	}
	if fields["level"] == "" {
		return "", line
	}
	return fields["level"], join(fields["msg"], ": ", fields["error"])
}

// join leaves out the separator if either side is empty.
func join(first, separator, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}

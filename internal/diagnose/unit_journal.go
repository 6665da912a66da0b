package diagnose

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// What systemd writes to the journal, from version 219 on.
var (
	journalEntry = text.Pattern(`^\[ *([\d.]+)\] \S+ (\S+?)(?:\[\d+\])?: (.*)`)
	unitPrefix   = text.Pattern(`^\S+: `)
	programPath  = text.Pattern(`^\{ path=(\S+)`)

	systemdKilled   = text.Pattern(`code=killed|OOM killer|^Watchdog`)
	systemdNoExec   = text.Pattern(`^Main process exited.*203/EXEC`)
	systemdBegins   = text.Pattern(`^(?:Starting|Started|Listening on) |^Failed to load environment files`)
	systemdEnds     = text.Pattern(`^(?:Failed with result|Deactivated successfully|Succeeded|Unit .*entered failed state|Scheduled restart job)|scheduling restart`)
	systemdFailure  = text.Pattern(`(?i)^(?:(?:main|control) process exited|failed to (?:load|create|run)|failed at step|watchdog timeout)|OOM killer`)
	systemdTimeout  = text.Pattern(`^[\w-]+ operation timed out`)
	systemdDeclines = text.Pattern(`^Dependency failed|^Assertion failed|(?:was|being) skipped`)

	// step matches one command of ExecStartPre or ExecStartPost, as systemctl show prints it.
	step = text.Pattern(`\{ path=(\S+) ; argv\[\]=(.*?) ; ignore_errors=(\w+) ;[^}]*? code=(\S+) ; status=(\d+)`)
)

// run is what the journal has on one start of a unit.
type run struct {
	began, ended time.Duration // ended is 0 while it goes on
	lines        []string      // the daemon's own
	summary      string        // systemd's first word on a failure
	timedOut     time.Duration // when, if it did
	declined     string        // why systemd has since not started the unit
	// hitStartLimit is set if systemd has since refused a start, because there were too many.
	hitStartLimit bool
	// lastLineBy has the last line of each program that the unit ran.
	lastLineBy map[string]string
}

func newRun(began time.Duration) run { return run{began: began, lastLineBy: map[string]string{}} }

func (r run) length() time.Duration { return r.ended - r.began }

// end keeps the first of systemd's several notes of a run's end.
func (r *run) end(at time.Duration) {
	if r.ended == 0 {
		r.ended = at
	}
}

type entry struct {
	at      time.Duration
	program string
	message string
}

// parseJournal takes the newest entry first, and returns the oldest run first.
func parseJournal(journal string, since time.Duration) []run {
	var bySystemd, byDaemon []entry
	for _, line := range slices.Backward(strings.Split(journal, "\n")) {
		switch fields := journalEntry().FindStringSubmatch(line); {
		case fields == nil || seconds(fields[1]) < since:
		case fields[2] == "systemd":
			bySystemd = append(bySystemd, entry{seconds(fields[1]), fields[2], unitPrefix().ReplaceAllString(fields[3], "")})
		// systemd's child "(name)" says why an exec failed, but journald files that under the unit only at times.
		case !strings.HasPrefix(fields[2], "("):
			byDaemon = append(byDaemon, entry{seconds(fields[1]), fields[2], fields[3]})
		}
	}
	runs := runsOf(bySystemd)
	// The start of the oldest run may be beyond the size limit.
	if len(byDaemon) > 0 && len(runs) == 0 {
		runs = []run{newRun(byDaemon[0].at)}
	}
	i := 0
	for _, e := range byDaemon {
		// A line can be filed before the news of its daemon's start, or after that of its exit. It goes to the nearer run.
		for i+1 < len(runs) && runs[i+1].began-e.at < e.at-runs[i].ended {
			i++
		}
		r := &runs[i]
		if r.timedOut == 0 || e.at < r.timedOut { // what follows a timeout is only the shutdown
			r.began = min(r.began, e.at)
			r.lines = append(r.lines, e.message)
			if !strings.HasPrefix(e.message, frameMarker) {
				r.lastLineBy[e.program] = e.message
			}
		}
	}
	return runs
}

func runsOf(bySystemd []entry) []run {
	var runs []run
	for _, e := range bySystemd {
		if len(runs) == 0 || runs[len(runs)-1].ended != 0 && systemdBegins().MatchString(e.message) {
			runs = append(runs, newRun(e.at))
		}
		switch r := &runs[len(runs)-1]; {
		case systemdEnds().MatchString(e.message):
			r.end(e.at)
		case strings.HasPrefix(e.message, "Start request repeated too quickly"):
			r.hitStartLimit = true
		case systemdDeclines().MatchString(e.message):
			r.declined = e.message
			r.end(e.at)
		case r.summary != "":
		case systemdTimeout().MatchString(e.message):
			r.summary = e.message
			r.timedOut = e.at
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

// failure explains why the unit's latest run ended. files are the logs that it may have written to.
func (u *unit) failure(files []logFile) excerpt {
	r := u.lastEndedRun()
	if r.ended == 0 {
		return excerpt{}
	}
	if failure := u.stepFailure(r); failure != "" {
		return excerpt{text: failure}
	}
	var candidates []excerpt
	for _, file := range writtenSince(files, r.began) {
		line := file.pick()
		// The run in progress may not have got as far as its failure.
		if line.severity <= warning && u.lastRun().ended == 0 {
			line = file.beforeLatestRun().pick()
		}
		candidates = append(candidates, line)
	}
	// After a timeout or a kill, only a fatal line says why it ended.
	own := pick(r.lines)
	cutShort := r.timedOut != 0 || systemdKilled().MatchString(r.summary)
	if !cutShort || own.severity == fatal {
		candidates = append(candidates, own)
	}
	worst := mostSevere(candidates)
	program := programPath().FindStringSubmatch(u.properties["ExecStart"])
	switch {
	case program != nil && systemdNoExec().MatchString(r.summary):
		return excerpt{text: quote(program[1]) + " is missing or cannot be run (status=203/EXEC)"}
	case worst.severity > warning:
		return worst
	case r.timedOut != 0:
		return excerpt{text: join("it timed out", "; its last log line was: ", own.text)}
	}
	return excerpt{text: quote(r.summary)}
}

// stepFailure is for a run that a command before or after the daemon's start has ended. Otherwise it is "".
func (u *unit) stepFailure(r run) string {
	if !strings.HasPrefix(strings.ToLower(r.summary), "control process exited") {
		return ""
	}
	for _, setting := range []string{"ExecStartPre", "ExecStartPost"} {
		for _, match := range step().FindAllStringSubmatch(u.properties[setting], -1) {
			program, argv, ignored, code, status := match[1], match[2], match[3], match[4], match[5]
			switch {
			case ignored == "yes", code != "exited", status == "0":
			case status == "203":
				return quote(setting + "=" + program + " is missing or cannot be run (status=203/EXEC)")
			default:
				return join(quote(setting+"="+argv)+" exited with status "+status, ": ", quote(r.lastLineBy[path.Base(program)]))
			}
		}
	}
	return ""
}

// currentLine returns the line that matters of the run in progress.
func (u *unit) currentLine(files []logFile) excerpt {
	r := u.lastRun()
	if r.ended != 0 {
		return excerpt{}
	}
	var candidates []excerpt
	if began := cmp.Or(r.began, u.time("ExecMainStart")); began != 0 {
		candidates = pickFromEach(writtenSince(files, began))
	}
	return mostSevere(append(candidates, pick(r.lines)))
}

package node

import (
	"context"
	_ "embed"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

var (
	//go:embed sockets.sh
	socketsScript string
	//go:embed survey.sh
	surveyScript string
)

// Report is what a script found at a list of sockets.
type Report struct {
	// Refusals has one for each socket before the first that is open, or for all.
	Refusals []*fault.Error
	Open     bool
	// Instance changes when the open socket's daemon restarts.
	Instance string
}

// parseReport reads one line, and reports whether it was a report on paths.
func parseReport(line string, paths []string) (Report, bool) {
	_, line, found := strings.Cut(strings.TrimRight(line, "\r\n"), marker)
	states := strings.Split(line, "\t")
	if !found || len(states) > len(paths) {
		return Report{}, false
	}
	var report Report
	for i, state := range states {
		var refusal *fault.Error
		switch state, detail, _ := strings.Cut(state, " "); state {
		case "open":
			report.Open, report.Instance = true, detail
			return report, true
		case "missing":
			refusal = dial.Missing(paths[i])
		case "refused":
			refusal = dial.Refused(paths[i])
		case "busy":
			refusal = dial.Busy(paths[i])
		case "folder", "file":
			refusal = dial.NotASocket(paths[i], state)
		case "denied":
			refusal = dial.Forbidden(paths[i], text.Quote(detail))
		default:
			return Report{}, false
		}
		report.Refusals = append(report.Refusals, refusal)
	}
	return report, len(states) == len(paths)
}

// Survey looks at the sockets' files without connecting. On a node that gives no report, such as one
// with no shell, the first socket counts as open.
func Survey(ctx context.Context, run Run, paths []string) (Report, error) {
	output, err := run(ctx, script(socketsScript+surveyScript, paths...)...)
	if err != nil {
		return Report{}, err
	}
	for line := range strings.Lines(output.Stdout) {
		if report, ok := parseReport(line, paths); ok {
			return report, nil
		}
	}
	return Report{Open: true}, nil
}

package node

import (
	"context"
	_ "embed"
	"encoding/hex"
	"strings"
	"sync/atomic"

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

// Socket is what a script found at one path.
type Socket struct {
	Path string
	// Refusal is nil for a socket that is open.
	Refusal *fault.Error
	// Instance changes when an open socket's daemon restarts. It is empty if that cannot be told.
	Instance string
}

// report has the sockets up to the first that is open, or all of them.
type report []Socket

func (r report) isOpen() bool { return r[len(r)-1].Refusal == nil }

// parseReport reads one line. It returns nil if that is not a report on paths.
func parseReport(line string, paths []string) report {
	_, line, found := strings.Cut(strings.TrimRight(line, "\r\n"), Marker)
	states := strings.Split(line, "\t")
	if !found || len(states) > len(paths) {
		return nil
	}
	var sockets report
	for i, state := range states {
		s := Socket{Path: paths[i]}
		state, detail, _ := strings.Cut(state, " ")
		switch state {
		case "open":
			s.Instance = strings.TrimSpace(detail)
			return append(sockets, s)
		case "missing":
			s.Refusal = dial.Missing(s.Path)
		case "refused":
			s.Refusal = dial.Refused(s.Path)
		case "busy":
			s.Refusal = dial.Busy(s.Path)
		case "directory", "file":
			s.Refusal = dial.NotASocket(s.Path, state)
		case "denied":
			s.Refusal = dial.Forbidden(s.Path, text.Sanitize(detail))
		default:
			return nil
		}
		sockets = append(sockets, s)
	}
	if len(sockets) < len(paths) {
		return nil
	}
	return sockets
}

// ConfigFile is a small file on a node. The scripts that look at sockets report it too, so it costs no command of its own.
type ConfigFile struct {
	// Path is empty if no file is wanted.
	Path   string
	latest atomic.Pointer[Config]
}

// Config is what a script has reported of a [ConfigFile]. It is zero for a file that is not there.
type Config struct {
	// Content is the first 16 KiB.
	Content   string
	Forbidden bool
}

// Latest returns what was last reported.
func (f *ConfigFile) Latest() Config {
	if latest := f.latest.Load(); latest != nil {
		return *latest
	}
	return Config{}
}

// update takes the file from a script's line, and reports whether the line had it.
func (f *ConfigFile) update(line string) bool {
	_, encoded, found := strings.Cut(line, Marker+"config ")
	if !found {
		return false
	}
	encoded = strings.TrimSpace(encoded)
	content, err := hex.DecodeString(encoded)
	switch {
	case encoded == "denied":
		f.latest.Store(&Config{Forbidden: true})
	case err == nil:
		f.latest.Store(&Config{Content: string(content)})
	}
	return true
}

// Survey looks at the sockets' files without connecting, up to the first that exists. On a node that
// gives no report, such as one with no shell, the first socket counts as open.
func Survey(ctx context.Context, node Node, config *ConfigFile, paths []string) ([]Socket, error) {
	output, err := node.Run(ctx, Script(SurveyScript, socketsScript+surveyScript, append([]string{config.Path}, paths...)...)...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(output.Stdout) {
		config.update(line)
		if sockets := parseReport(line, paths); sockets != nil {
			return sockets, nil
		}
	}
	return []Socket{{Path: paths[0]}}, nil
}

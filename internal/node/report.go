package node

import (
	"context"
	_ "embed"
	"encoding/hex"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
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

// Settings follows a node's crictl.yaml and Docker context. The scripts that look at sockets report them too,
// so they cost no command of their own.
type Settings struct {
	// CrictlPath is empty if no settings are wanted.
	CrictlPath string
	latest     atomic.Pointer[discover.NodeSettings]
}

// Latest returns what was last reported.
func (s *Settings) Latest() discover.NodeSettings {
	if latest := s.latest.Load(); latest != nil {
		return *latest
	}
	return discover.NodeSettings{}
}

// update takes the settings from a script's line, and reports whether the line had them.
func (s *Settings) update(line string) bool {
	_, reported, found := strings.Cut(strings.TrimRight(line, "\r\n"), Marker+"config ")
	if !found {
		return false
	}
	encoded, docker, _ := strings.Cut(reported, " ")
	content, err := hex.DecodeString(encoded)
	settings := discover.NodeSettings{CrictlForbidden: encoded == "denied"}
	settings.DockerContext, settings.DockerHost, _ = strings.Cut(docker, " ")
	if err == nil {
		settings.CrictlYAML = string(content)
	}
	s.latest.Store(&settings)
	return true
}

// Survey looks at the sockets' files without connecting, up to the first that exists. On a node that
// gives no report, such as one with no shell, the first socket counts as open.
func Survey(ctx context.Context, node Node, settings *Settings, paths []string) ([]Socket, error) {
	output, err := node.Run(ctx, Script(SurveyScript, socketsScript+surveyScript, append([]string{settings.CrictlPath}, paths...)...)...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(output.Stdout) {
		settings.update(line)
		if sockets := parseReport(line, paths); sockets != nil {
			return sockets, nil
		}
	}
	return []Socket{{Path: paths[0]}}, nil
}

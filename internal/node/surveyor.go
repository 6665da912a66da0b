package node

import (
	"context"
	"slices"
)

// fullSurveys is how many surveys a wait makes before it counts as a long one. A short wait pays for no extra command.
const fullSurveys = 6

// changesScript prints what changes with the files that a survey reads.
const changesScript = `stat -c . / || exit; for f in "$@" ~/.docker/config.json ~/.docker/contexts/meta/*/*; do stat -L -c %i%z -- "$f" "${f%.sock}.pid" 2>&1; done; :`

// Surveyor repeats [Survey]. A caller's function may log every command, so a long wait sends a much shorter
// one, and surveys again only when the files have changed. The zero value is ready for use.
type Surveyor struct {
	count int
	// sockets is the latest survey's result, and files is what the short command printed just before it.
	sockets []Socket
	paths   []string
	files   string
}

// Survey is like the function of that name.
func (s *Surveyor) Survey(ctx context.Context, node Node, settings *Settings, paths []string) ([]Socket, error) {
	s.count++
	if s.count <= fullSurveys {
		return Survey(ctx, node, settings, paths)
	}
	output, err := node.Run(ctx, Script(SurveyScript, changesScript, append([]string{settings.CrictlPath}, paths...)...)...)
	if err != nil {
		return nil, err
	}
	if output.Code != 0 || output.Stdout == "" {
		s.count = 0 // the node is down, or has no stat
	} else if output.Stdout == s.files && slices.Equal(paths, s.paths) {
		return s.sockets, nil
	}
	s.files = ""
	s.sockets, err = Survey(ctx, node, settings, paths)
	if err == nil {
		s.files = output.Stdout
		s.paths = paths
	}
	return s.sockets, err
}

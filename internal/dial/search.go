package dial

import (
	"context"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// longestSearch keeps a path that hangs from delaying the next try of the other paths.
const longestSearch = 2 * time.Second

// search is [inTurn] for paths, whose file system may never answer. One goroutine tries them all,
// and whenever that has hung, another goes on with the next path.
type search struct {
	paths   []string
	connect func(path string) Outcome
	// done is closed when a path has accepted, or all have refused.
	done chan struct{}

	mu       sync.Mutex
	outcomes []Outcome // one for each path that has been begun
	finished int
	over     bool
}

func searchPaths(ctx context.Context, paths []string, connect func(path string) Outcome) []Outcome {
	s := &search{paths: paths, connect: connect, done: make(chan struct{}), outcomes: make([]Outcome, 0, len(paths))}
	for waited := patience; ; waited += patience {
		go s.run()
		select {
		case <-s.done:
			return s.end()
		case <-time.After(patience):
		}
		if ctx.Err() != nil || len(paths) > 1 && waited >= longestSearch {
			return s.end()
		}
	}
}

func (s *search) run() {
	for {
		i, more := s.begin()
		if !more {
			return
		}
		s.finish(i, s.connect(s.paths[i]))
	}
}

// begin returns the index of the next path.
func (s *search) begin() (i int, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over || len(s.outcomes) == len(s.paths) {
		return 0, false
	}
	s.outcomes = append(s.outcomes, Outcome{})
	return len(s.outcomes) - 1, true
}

func (s *search) finish(i int, outcome Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		if outcome.Conn != nil {
			outcome.Conn.Close()
		}
		return
	}
	s.outcomes[i] = outcome
	s.finished++
	if outcome.Conn != nil {
		s.outcomes = s.outcomes[:i+1]
	}
	if outcome.Conn != nil || s.finished == len(s.paths) {
		s.over = true
		close(s.done)
	}
}

// end returns the outcomes, with a refusal for each path that has none yet.
func (s *search) end() []Outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
	for i, path := range s.paths {
		switch {
		case i == len(s.outcomes):
			s.outcomes = append(s.outcomes, Outcome{Refusal: explain(context.DeadlineExceeded, "unix", path)})
		case s.outcomes[i].Conn == nil && s.outcomes[i].Refusal == nil:
			s.outcomes[i].Refusal = fileSystemSilent(path)
		}
		s.outcomes[i].Address = path
		if s.outcomes[i].Conn != nil {
			break
		}
	}
	return s.outcomes
}

func fileSystemSilent(path string) *fault.Error {
	return fault.Newf(fault.FileSystemSilent, "the file system did not answer in time for %s", path)
}

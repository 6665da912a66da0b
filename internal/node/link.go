package node

import (
	"bufio"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// link is one bridge command.
type link struct {
	process Process
	reader  *bufio.Reader
	paths   []string
	started time.Time

	mu     sync.Mutex
	report Report
	ended  bool
}

// next reads up to the next report. Without one, it returns what was printed instead.
func (l *link) next() (report Report, chatter string, ok bool) {
	var printed strings.Builder
	for printed.Len() < MaxStderr {
		line, err := l.reader.ReadSlice('\n')
		if report, ok := parseReport(string(line), l.paths); ok && err == nil {
			return report, "", true
		}
		printed.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
	}
	return Report{}, printed.String(), false
}

func (l *link) follow(wake func()) {
	for {
		report, _, ok := l.next()
		l.mu.Lock()
		if l.ended = !ok; ok {
			l.report = report
		}
		l.mu.Unlock()
		if !ok {
			return
		}
		if wake(); report.Open {
			return
		}
	}
}

// explain says why a command gave no report.
func (l *link) explain(ctx context.Context, chatter string) error {
	noBridge := fault.Newf(fault.NoBridge, "the node has no sh with perl, socat or OpenBSD nc")
	switch {
	case strings.Contains(chatter, marker+"nobridge"):
		return noBridge
	case len(chatter) >= MaxStderr:
		return fault.Newf(fault.ServerError, "the node printed more than %d KiB where a socket's state was expected", MaxStderr>>10)
	}
	code, stderr, err := l.process.Wait(ctx)
	switch {
	case err != nil:
		return err
	case Output{Stdout: chatter, Stderr: stderr, Code: code}.NotFound("sh"):
		return noBridge
	}
	// No runtime has spoken yet, so this stdout holds no secret of its.
	return fault.Newf(fault.Unreachable, "the command that connects to the socket ended with code %d: %s", code, text.LastLines(chatter+"\n"+stderr, 2))
}

func (l *link) latest() Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.report
}

func (l *link) hasEnded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

func (l *link) Read(p []byte) (int, error)  { return l.reader.Read(p) }
func (l *link) Write(p []byte) (int, error) { return l.process.Write(p) }
func (l *link) Close() error                { return l.process.Close() }

package probe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/dial"
)

// streamGrace is how soon a server that has no event stream ends the reply.
const streamGrace = 50 * time.Millisecond

// eventStream follows a Docker daemon's events, since the stream ends when the daemon does.
// A connection to a proxy, or one that is not kept alive, would outlive a restart unnoticed.
type eventStream struct {
	ended, unsupported atomic.Bool
	stop               context.CancelFunc
}

// followEvents returns once the stream is open, is known to be unsupported, or attempt has ended.
// A proxy that buffers the reply never shows it open, but does end it, so the request stays.
func followEvents(attempt context.Context, config Config, address string) *eventStream {
	ctx, stop := context.WithCancel(context.WithoutCancel(attempt))
	s, settled := &eventStream{stop: stop}, make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	go func() {
		defer settle()
		// A stream that ends at once may be a restart. Twice in a row, it is a server that has none.
		for range 2 {
			if s.follow(ctx, config, address, settle) {
				s.ended.Store(true)
				if ctx.Err() == nil {
					config.Wake()
				}
				return
			}
		}
		s.unsupported.Store(true)
	}()
	select {
	case <-settled:
	case <-attempt.Done():
	}
	return s
}

// follow returns when the stream has ended. It returns false if the server refused it, or ended it at once.
func (s *eventStream) follow(ctx context.Context, config Config, address string, onOpen func()) bool {
	conn, err := dial.One(ctx, config.Route, address, dial.HTTP1)
	if err != nil {
		return false
	}
	client := newDockerClient(config, conn)
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	began := time.Now()
	stream, err := client.Events(ctx)
	if refusal := new(dockerapi.ServerError); err != nil {
		// A failure that was long in coming is a buffering proxy's, for a daemon that has gone.
		return time.Since(began) > 2*time.Second && (!errors.As(err, &refusal) || refusal.StatusCode == http.StatusBadGateway)
	}
	opened := time.AfterFunc(streamGrace, onOpen)
	_, _ = io.Copy(io.Discard, stream) // any end counts
	return !opened.Stop()
}

package docker

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
)

// streamGrace is how soon a server that has no event stream ends the reply.
const streamGrace = 50 * time.Millisecond

// eventStream follows a Docker daemon's events, since the stream ends when the daemon does.
// A connection to a proxy, or one that is not kept alive, would outlive a restart unnoticed.
type eventStream struct {
	ended, unsupported atomic.Bool
	cancel             context.CancelFunc
	follower           sync.WaitGroup
}

// followEvents returns once the stream is open, is known to be unsupported, or attempt has ended.
// The request outlives attempt: a proxy that buffers the reply never shows it open, but does end it.
func followEvents(attempt context.Context, config *sockets.Config, address string) *eventStream {
	ctx, cancel := context.WithCancel(context.WithoutCancel(attempt))
	s := &eventStream{cancel: cancel}
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	s.follower.Go(func() {
		defer settle()
		// A stream that ends at once may be a restart. Twice in a row, it is a server that has none.
		for range 2 {
			if follow(ctx, config, address, settle) {
				s.ended.Store(true)
				if ctx.Err() == nil {
					config.Wake()
				}
				return
			}
		}
		s.unsupported.Store(true)
	})
	select {
	case <-settled:
	case <-attempt.Done():
	}
	return s
}

func (s *eventStream) close() {
	s.cancel()
	s.follower.Wait()
}

// follow returns when the stream has ended. It returns false if the server refused it, or ended it at once.
func follow(ctx context.Context, config *sockets.Config, address string, onOpen func()) bool {
	conn, err := dial.One(ctx, config.Route, address, dial.HTTP1)
	if err != nil {
		return false
	}
	client := dockerclient.New(conn, config.BaseURL())
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	began := time.Now()
	reply, stream, err := client.Events(ctx)
	if err != nil || reply.StatusCode != http.StatusOK {
		// A proxy that buffers the reply fails only when the daemon has gone, which takes longer than a refusal.
		daemonMayHaveGone := err != nil || reply.StatusCode == http.StatusBadGateway
		return daemonMayHaveGone && time.Since(began) > 2*time.Second
	}
	opened := time.AfterFunc(streamGrace, onOpen)
	_, _ = io.Copy(io.Discard, stream) // any end counts
	return !opened.Stop()
}

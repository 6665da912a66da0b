package dial_test

import (
	"context"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// lateContext ends some time after its deadline, as any context may.
type lateContext struct{ context.Context }

func (c lateContext) Deadline() (time.Time, bool) {
	deadline, _ := c.Context.Deadline()
	return deadline.Add(-10 * time.Millisecond), true
}

func TestADialerThatActsOnTheDeadlineFirstHasTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		route := dial.NewForeign("unix", new(callback.Relay), func(ctx context.Context, _, _ string) (net.Conn, error) {
			deadline, _ := ctx.Deadline()
			time.Sleep(time.Until(deadline))
			return nil, os.ErrDeadlineExceeded
		})
		_, err := dial.One(lateContext{ctx}, route, "/x.sock", dial.GRPC)
		if !fault.Is(err, fault.Silent) || ctx.Err() == nil {
			t.Errorf("got %v, and the context has %v", err, ctx.Err())
		}
	})
}

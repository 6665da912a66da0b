package probe

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// loginTimeout is the time budget of a login. On a link with a round trip of 1 s, one takes about 7 s.
const loginTimeout = 20 * time.Second

// Timeouts says how long a probe may take.
type Timeouts struct {
	// The timeout starts at First, and doubles up to Max each time that it runs out.
	First, Max time.Duration
	// Strict is for a timeout that the caller has set. It covers the login too, and a slow link does not extend it.
	Strict bool
}

// Link is a connection to a machine that takes a login.
type Link interface {
	// Login does nothing if the link is up.
	Login(context.Context) error
	// CheckLink fails if the machine no longer answers. The next Login then makes a new link.
	CheckLink(context.Context) error
}

type timed struct {
	prober   Prober
	link     Link
	timeouts Timeouts
	timeout  time.Duration
	restarts int
	// slack is how long logging in has taken. The few round trips of a probe take no longer on that link.
	slack time.Duration
}

// Timed gives each probe a timeout. link may be nil. Logging in comes before each probe, and has a time budget of its own.
func Timed(prober Prober, link Link, timeouts Timeouts) Prober {
	return &timed{prober: prober, link: link, timeouts: timeouts, timeout: timeouts.First}
}

func (t *timed) Probe(ctx context.Context) Result {
	timeout := t.timeout
	if t.link != nil {
		began, budget := time.Now(), loginTimeout
		if t.timeouts.Strict {
			budget = timeout
		}
		login, cancel := WithLimit(ctx, budget)
		err := t.link.Login(login)
		if cancel(); err != nil {
			return t.withRestarts(Failure(err))
		}
		if t.slack = max(t.slack, time.Since(began)); t.timeouts.Strict {
			timeout -= time.Since(began)
		} else {
			timeout += t.slack
		}
	}
	began := time.Now()
	limited, cancel := WithLimit(ctx, timeout)
	defer cancel()
	result := t.prober.Probe(limited)
	took := time.Since(began)
	// A node's tool gives up a little before the timeout.
	result.TimedOut = !result.Ready() && (took >= timeout || result.Fault.Kind == fault.Silent && took > timeout/2)
	if result.TimedOut {
		t.timeout = min(2*t.timeout, t.timeouts.Max)
	} else if result.API != "" && took < t.timeouts.First/2 {
		t.timeout = t.timeouts.First
	}
	if err := t.blameLink(ctx, result, took); err != nil {
		result = Result{Fault: fault.From(err, fault.Unreachable), TimedOut: result.TimedOut, Restarts: result.Restarts}
	}
	return t.withRestarts(result)
}

// blameLink returns an error if a silence may be the link's and not the runtime's.
func (t *timed) blameLink(ctx context.Context, result Result, took time.Duration) error {
	switch {
	case t.link == nil || result.Fault == nil || result.Fault.Kind != fault.Silent:
		return nil
	case took < t.slack && (result.TimedOut || ctx.Err() != nil):
		return fault.Newf(fault.SlowLink, "logging in took most of the attempt's time, and left too little for an answer")
	case result.TimedOut && !t.timeouts.Strict:
		if err := t.link.CheckLink(ctx); ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// withRestarts keeps the count through results that come from before the sockets were reached.
func (t *timed) withRestarts(result Result) Result {
	t.restarts = max(t.restarts, result.Restarts)
	result.Restarts = t.restarts
	return result
}

func (t *timed) Close() { t.prober.Close() }

type limitKey struct{}

// WithLimit returns a context that ends after limit, with the cause [dial.ErrTimedOut], or when parent does.
// It has no deadline: gRPC and net would act on one a moment before the context ends, and fail in another way.
func WithLimit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithValue(context.WithoutCancel(parent), limitKey{}, limit))
	detach := context.AfterFunc(parent, func() { cancel(nil) })
	timer := time.AfterFunc(limit, func() { cancel(dial.ErrTimedOut) })
	return ctx, func() {
		detach()
		timer.Stop()
		cancel(nil)
	}
}

// timeLimit returns the limit that ctx was given by [WithLimit].
func timeLimit(ctx context.Context) time.Duration {
	limit, _ := ctx.Value(limitKey{}).(time.Duration)
	return limit
}

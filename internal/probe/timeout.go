package probe

import (
	"context"
	"time"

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

// DefaultTimeouts soon replace a connection that hangs, and still let a very slow runtime answer in the end.
var DefaultTimeouts = Timeouts{First: 2 * time.Second, Max: 30 * time.Second}

// SSH is a connection to a machine that takes an ssh login.
type SSH interface {
	// Login does nothing if the connection is up.
	Login(context.Context) error
	// CheckConnection fails if the machine no longer answers. The next Login then makes a new connection.
	CheckConnection(context.Context) error
}

type timed struct {
	Prober
	ssh      SSH
	timeouts Timeouts

	timeout time.Duration
	// slowestLogin measures the link: the few round trips of a probe take no longer than a login does.
	slowestLogin time.Duration
}

// Timed gives each probe a timeout. If ssh is not nil, each probe begins with a login, which has a time budget of its own.
func Timed(prober Prober, ssh SSH, timeouts Timeouts) Prober {
	return &timed{Prober: prober, ssh: ssh, timeouts: timeouts, timeout: timeouts.First}
}

func (t *timed) Probe(ctx context.Context) Result {
	timeout, err := t.login(ctx)
	if err != nil {
		return Failure(err)
	}
	began := time.Now()
	limited, cancel := WithLimit(ctx, timeout)
	defer cancel()
	result := t.Prober.Probe(limited)
	took := time.Since(began)

	// A node's tool gives up a little before the deadline, so a silence that took most of the time counts as a timeout.
	end, _ := limited.Deadline()
	longSilence := fault.Has(result.Fault, fault.Silent) && took > end.Sub(began)/2
	if callersEnd, _ := ctx.Deadline(); longSilence && end.Equal(callersEnd) {
		<-ctx.Done() // the probe was cut short, and must not pass for a finished one
	}
	timedOut := !result.Ready() && (took >= timeout || longSilence)
	if timedOut {
		t.timeout = min(2*t.timeout, t.timeouts.Max)
	} else if result.Answered() && took < t.timeouts.First/2 {
		t.timeout = t.timeouts.First
	}
	if t.ssh != nil && fault.Has(result.Fault, fault.Silent) {
		if err := t.blameLink(ctx, timedOut, took); err != nil {
			return Failure(err)
		}
	}
	return result
}

// login returns how long the probe that follows it may take.
func (t *timed) login(ctx context.Context) (time.Duration, error) {
	if t.ssh == nil {
		return t.timeout, nil
	}
	budget := loginTimeout
	if t.timeouts.Strict {
		budget = t.timeout
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	if err := t.ssh.Login(ctx); err != nil {
		return 0, err
	}
	took := time.Since(began)
	t.slowestLogin = max(t.slowestLogin, took)
	if t.timeouts.Strict {
		return t.timeout - took, nil
	}
	return t.timeout + t.slowestLogin, nil
}

// blameLink returns an error if a silence may be the link's and not the runtime's.
func (t *timed) blameLink(ctx context.Context, timedOut bool, took time.Duration) error {
	if took < t.slowestLogin && (timedOut || ctx.Err() != nil) {
		return fault.Newf(fault.SlowLink, "logging in took most of the attempt's time, and left too little for an answer")
	}
	if !timedOut || t.timeouts.Strict || ctx.Err() != nil {
		return nil
	}
	err := t.ssh.CheckConnection(ctx)
	if ctx.Err() != nil {
		return nil // the check was cut short, and shows nothing
	}
	return err
}

// WithLimit returns a context that ends when parent does, or after limit with the cause [fault.ErrTimedOut].
func WithLimit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(parent, limit, fault.ErrTimedOut)
}

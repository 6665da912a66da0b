package wait

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/preflight"
)

// Mode says when a call is done with an endpoint.
type Mode int

// The modes.
const (
	UntilReady Mode = iota
	Once            // after one attempt
	Watch           // never
)

// DefaultGrace leaves a provisioner time to rewrite a config and restart.
const DefaultGrace = 5 * time.Second

const (
	firstAttemptTimeout = 2 * time.Second
	lastAttemptTimeout  = 30 * time.Second
)

// Config is all that a caller chooses.
type Config struct {
	Mode Mode
	// Target's Timeouts and FollowRestarts follow from the other fields.
	Target target.Options
	// AttemptTimeout and Backoff are zero for the defaults.
	AttemptTimeout time.Duration
	Backoff        poll.Backoff

	// FailFast gives up when one permanent reason has held for Grace.
	FailFast          bool
	Grace             time.Duration
	FailOnDeadService bool

	// Preflight, if set, runs those checks on each endpoint once it is ready.
	Preflight *preflight.Config
}

// Validate is the one place that checks whether the choices are usable together.
func (c Config) Validate(endpoints []string) error {
	t := c.Target
	transports := 0
	for _, isSet := range []bool{t.Dialer != nil, t.Exec != nil, t.DockerClient != nil} {
		if isSet {
			transports++
		}
	}
	switch otherAPI := t.API != "" && t.API != runtimes.CRI; {
	case otherAPI && t.API != runtimes.Containerd && t.API != runtimes.Docker:
		return fmt.Errorf("the API %q is not cri, containerd or docker", t.API)
	case t.TLS != nil && (t.TLS.Cert == "") != (t.TLS.Key == ""):
		return errors.New("a TLS certificate and its key go together")
	case otherAPI && t.NetworkReady:
		return fmt.Errorf("only CRI reports NetworkReady, and the API is %s", t.API)
	case otherAPI && t.TestPod:
		return fmt.Errorf("only CRI can start a test pod, and the API is %s", t.API)
	case transports > 1:
		return errors.New("WithDialer, WithExec and WithDockerClient exclude one another")
	case c.Mode == Once && t.StableFor > 0:
		return errors.New("a single attempt cannot show that a runtime is stable")
	case t.TLS != nil && !slices.ContainsFunc(endpoints, endpoint.MayUseTLS):
		return errors.New("TLS is set, but no endpoint is reached over TCP")
	case c.Preflight != nil:
		return c.Preflight.Validate()
	}
	return nil
}

func (c Config) targetOptions() target.Options {
	o := c.Target
	if o.NetworkReady || o.TestPod {
		o.API = runtimes.CRI
	}
	o.FollowRestarts = c.Mode == Watch
	o.Timeouts = probe.Timeouts{First: cmp.Or(c.AttemptTimeout, firstAttemptTimeout), Max: cmp.Or(c.AttemptTimeout, lastAttemptTimeout), Strict: c.AttemptTimeout > 0}
	if c.Mode == Once {
		o.Timeouts.First = min(cmp.Or(c.AttemptTimeout, poll.OnceTimeout), poll.OnceTimeout)
		o.Timeouts.Max = o.Timeouts.First
	}
	return o
}

func (c Config) pollConfig(limiter *poll.Limiter) poll.Config {
	return poll.Config{
		Backoff: c.Backoff, Once: c.Mode == Once, GiveUp: c.FailFast && c.Mode == UntilReady, Grace: c.Grace,
		FailOnDeadService: c.FailOnDeadService, KeepOpen: c.Mode == Watch || c.Target.StableFor > 0, Limiter: limiter,
	}
}

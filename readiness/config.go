package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// options is all that a caller has chosen.
type options struct {
	loop   wait.Config
	target target.Options
	// preflight, if set, has the checks to run on each endpoint once it is ready.
	preflight *preflight.Config
	// attemptTimeout is 0 for the default.
	attemptTimeout    time.Duration
	failOnDeadService bool
	logFile           string
	progress          func(Status)
	logger            *slog.Logger
	hasKubeadmConfig  bool
	// contradiction says how the endpoints or the API overrule WithKubeadmConfig. It is usually empty.
	contradiction string
}

// apply takes the caller's options, and fills in what follows from them. It returns the first thing that is wrong.
func (o *options) apply(opts []Option, endpoints []string) error {
	for _, opt := range opts {
		if opt == nil {
			return errors.New("an option is nil")
		}
		if err := opt(o); err != nil {
			return err
		}
	}
	if err := o.validate(endpoints); err != nil {
		return err
	}
	if o.target.NetworkReady || o.target.TestPod {
		o.target.API = runtimes.CRI
	}
	if o.hasKubeadmConfig {
		o.target.API = cmp.Or(o.target.API, runtimes.CRI)
		o.contradiction = text.Sanitize(o.target.Kubeadm.Contradiction(endpoints, o.target.API))
	}
	o.target.FollowRestarts = o.loop.Mode == wait.Watch || o.target.StableFor > 0
	o.loop.KeepOpen = o.target.FollowRestarts
	o.target.Timeouts = o.timeouts()
	return nil
}

// validate checks whether the choices are usable together.
func (o *options) validate(endpoints []string) error {
	t := &o.target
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
	case o.loop.Mode == wait.Once && t.StableFor > 0:
		return errors.New("a single attempt cannot show that a runtime is stable")
	case t.TLS != nil && !slices.ContainsFunc(endpoints, endpoint.MayUseTLS):
		return errors.New("TLS is set, but no endpoint is reached over TCP")
	case o.preflight != nil:
		return o.preflight.Validate()
	}
	return nil
}

func (o *options) timeouts() probe.Timeouts {
	strict := o.attemptTimeout > 0
	limit := o.attemptTimeout
	switch {
	case o.loop.Mode == wait.Once && (!strict || limit > wait.OnceTimeout):
		limit = wait.OnceTimeout
	case !strict:
		return probe.DefaultTimeouts
	}
	return probe.Timeouts{First: limit, Max: limit, Strict: strict}
}

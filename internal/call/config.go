package call

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// Config is all that a caller has chosen. The zero value waits until ready, with every default.
type Config struct {
	// Loop has the mode, and Target the root directory.
	Loop   wait.Config
	Target target.Options
	// Kubeadm, if set, is the config of the kubeadm that runs next on every endpoint. It takes the place of Target.Next.
	Kubeadm *kubeadm.Config
	// Preflight, if set, has the checks to run on each endpoint once it is ready.
	Preflight *preflight.Config
	// AttemptTimeout is 0 for the default.
	AttemptTimeout time.Duration

	NoDiagnosis       bool
	FailOnDeadService bool
	LogFile           string

	// Invalid, if set, is what the caller has found wrong with its own options. It fails the call at once.
	Invalid error

	Hooks
}

// Hooks are called in the caller's goroutine. Each may be nil.
type Hooks struct {
	// Started is called before anything is dialed, unless an endpoint or an option is invalid.
	Started func(statuses []Status)
	// Warn is told where the caller's choices contradict one another.
	Warn func(warning string)
	// Changed receives each change of an endpoint's state, and returns false to end the call.
	Changed func(index int, status Status) bool
}

// complete fills in what follows from the caller's choices. It returns the first thing that is wrong with them.
func (c *Config) complete(endpoints []string) error {
	if c.Invalid != nil {
		return c.Invalid
	}
	if err := c.validate(endpoints); err != nil {
		return err
	}
	if c.Target.NetworkReady || c.Target.TestPod {
		c.Target.API = runtimes.CRI
	}
	c.Target.Env = discover.ProcessEnv(c.Target.Root)
	if c.Target.ReadNext == nil { // no command is next
		c.Target.Next.Env = c.Target.Env
	}
	if c.Kubeadm != nil {
		c.Target.Next = discover.ForKubeadm(c.Kubeadm, c.Target.Env)
		c.Target.NextRunsOnNodes = true
	}
	c.Target.Contradiction = c.Target.FindContradiction(endpoints)
	c.Target.UntilReady = c.Loop.Mode == wait.UntilReady
	c.Target.Relay = new(callback.Relay)
	c.Target.FollowRestarts = c.Loop.Mode == wait.Watch || c.Target.StableFor > 0
	c.Loop.KeepOpen = c.Target.FollowRestarts
	c.Target.Timeouts = c.timeouts()
	return nil
}

// validate checks whether the choices are usable together.
func (c *Config) validate(endpoints []string) error {
	const maxPath = 4096
	t := &c.Target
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
	case c.Loop.Mode == wait.Once && t.StableFor > 0:
		return errors.New("a single attempt cannot show that a runtime is stable")
	case t.TLS != nil && !slices.ContainsFunc(endpoints, endpoint.MayUseTLS):
		return errors.New("TLS is set, but no endpoint is reached over TCP")
	case len(c.LogFile) > maxPath:
		return fmt.Errorf("the log file's path is longer than the limit of %d bytes", maxPath)
	case strings.ContainsAny(c.LogFile, "\x00\r\n"):
		return errors.New("the log file's path has a line break or a NUL")
	case c.NoDiagnosis && (c.FailOnDeadService || c.LogFile != ""):
		return errors.New("a dead service and a log file are found by the diagnosis, which is turned off")
	case c.Preflight != nil:
		return c.Preflight.Validate()
	}
	return nil
}

func (c *Config) timeouts() probe.Timeouts {
	strict := c.AttemptTimeout > 0
	limit := c.AttemptTimeout
	switch {
	case c.Loop.Mode == wait.Once && (!strict || limit > wait.OnceTimeout):
		limit = wait.OnceTimeout
	case !strict:
		return probe.DefaultTimeouts
	}
	return probe.Timeouts{First: limit, Max: limit, Strict: strict}
}

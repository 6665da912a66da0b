package target

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/docker"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/probe/testpod"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// kubeadmTimeout is how long kubeadm gives each of its requests to the runtime. It makes only one try.
const kubeadmTimeout = 2 * time.Second

// route is the way to one runtime. The function for its kind fills in what differs from [Target.emptyRoute].
type route struct {
	options *Options
	// problem, if set, says why there is no way. Nothing is probed then.
	problem *fault.Error

	subject          verdict.Subject
	config           sockets.Config
	host, loopback   *Host
	thisMachine      *Host
	cost             wait.Cost
	commands         *atomic.Int64
	clientAPIVersion string
	kubeadm          *kubeadm.Config

	// login is nil unless reaching the machine takes one.
	login probe.SSH
	// gate wraps a prober in what has to be true of the machine first.
	gate func(probe.Prober) probe.Prober
	// annotations add to each result what only this kind of route knows.
	annotations []func(*probe.Result)
	// watch asks for a wake when the socket changes.
	watch func()
	// disconnect closes what is open to the machine itself, as opposed to its runtime. close frees the rest.
	disconnect, close func()

	sockets *sockets.Prober
	prober  probe.Prober
}

func (t *Target) emptyRoute(name string, choice discover.Choice) *route {
	o := t.options
	return &route{
		options:     o,
		subject:     verdict.Subject{Name: name, API: choice.API, OS: "linux", ExecNode: o.ExecNode, ForCommand: o.ForCommand},
		config:      sockets.Config{Wake: t.wakeup.Wake},
		thisMachine: t.thisMachine,
		cost:        wait.DialCost,
		kubeadm:     choice.Kubeadm,
		gate:        func(prober probe.Prober) probe.Prober { return prober },
		commands:    &t.commands,
		watch:       func() {},
		disconnect:  func() {},
		close:       func() {},
	}
}

// newRoute builds the route for the present plan.
func (t *Target) newRoute() *route {
	e, o, choice := t.endpoint, t.options, t.plan.runtime
	r := t.emptyRoute(e.String(), choice)
	var err error
	switch {
	case t.plan.problem() != nil:
		err = t.plan.problem()
		if e.Scheme == endpoint.Auto {
			r.host = t.thisMachine // the setting is likely to come to name a socket here
			r.subject.Local = true
		}
	case o.hasCustomTransport():
		err = r.useCustom(e, choice)
	case e.Scheme == endpoint.Container:
		err = r.useContainer(e, choice, t.emptyRoute(string(endpoint.Auto), t.plan.engine), t.plan.engine)
	case o.DockerClient != nil && (e.Scheme != endpoint.Auto || o.API != "" && o.API != runtimes.Docker):
		err = fault.Newf(fault.BadOption, "WithDockerClient needs a container:// endpoint, or auto and the Docker API")
	case e.Scheme == endpoint.Auto:
		err = r.useChoice(choice)
	default:
		err = r.useAddress(discover.Setting{Endpoint: e, TLS: o.Env.DockerTLS(e.Scheme)}, choice)
	}
	if err != nil {
		r.problem = fault.From(err, fault.BadEndpoint)
		return r
	}

	isKubeadmsRuntime := choice.Kubeadm != nil && choice.API == runtimes.CRI
	if r.subject.Local && isKubeadmsRuntime {
		r.config.KubeadmTimeout = kubeadmTimeout
	}
	if contradiction := o.Contradiction; contradiction != "" {
		r.subject.Caveat += "; " + contradiction
	}
	r.buildProber()
	return r
}

// useChoice is for "auto" as this machine sees it, or for a container's engine.
func (r *route) useChoice(choice discover.Choice) error {
	if r.options.DockerClient != nil {
		return r.useDockerClient()
	}
	r.subject.Note = passedOver(choice.PassedOver)
	if named := choice.Named; named != nil {
		r.subject.Name = named.Endpoint.String()
		r.subject.Source = named.Source
		return r.useAddress(*named, choice)
	}
	r.subject.Source = discover.WellKnown
	r.config.OnlyOne = choice.OnlyOne
	if choice.API == "" && r.options.UntilReady {
		r.config.AlsoAwaited = runtimes.SocketsOf([]string{"Docker"}, r.options.Root, "", choice.Env.Getenv)
	}
	r.useLocal(choice.Env, choice.Sockets...)
	return nil
}

func (r *route) useAddress(s discover.Setting, choice discover.Choice) error {
	if err := s.Endpoint.CheckLocal(runtime.GOOS); err != nil {
		return err
	}
	switch {
	case s.Endpoint.IsTCP():
		return r.useTCP(s.Endpoint, cmp.Or(r.options.TLS, s.TLS), choice.Env)
	case s.Endpoint.Scheme == endpoint.SSH:
		r.useSSH(s, choice)
	default:
		r.useLocal(choice.Env, runtimes.Socket{Endpoint: s.Endpoint})
	}
	return nil
}

// buildProber wraps the prober of the sockets, from the inside out.
func (r *route) buildProber() {
	o := r.options
	r.config.API = r.subject.API
	r.config.NetworkReady = o.NetworkReady
	r.config.FollowRestarts = o.FollowRestarts
	r.config.OpenGRPC = crigrpc.Open
	r.config.OpenHTTP = docker.Open
	r.sockets = sockets.New(&r.config)

	r.prober = probe.Timed(disconnecting{r.gate(r.sockets), r.disconnect}, r.login, o.Timeouts)
	if o.UntilReady {
		r.prober = probe.Stable(r.prober, o.StableFor, r.sockets.HasDied)
	} else if o.StableFor > 0 {
		r.prober = probe.Stable(r.prober, o.StableFor, nil)
	}
	if o.TestPod {
		r.prober = testpod.New(r.prober)
	}
}

func (r *route) probe(ctx context.Context) probe.Result {
	result := r.prober.Probe(ctx)
	for _, annotate := range r.annotations {
		annotate(&result)
	}
	return result
}

// disconnecting is a prober whose Reset also closes what its connections went through.
type disconnecting struct {
	probe.Prober
	disconnect func()
}

func (d disconnecting) Reset() {
	d.Prober.Reset()
	d.disconnect()
}

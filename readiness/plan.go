package readiness

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
)

// planner turns an endpoint and the options into a target. It reads settings, and dials nothing.
type planner struct {
	*call
	wake func()
}

// newWaiter returns a waiter even for a bad endpoint or option, since its status says what is wrong.
func (c *call) newWaiter(spelled string, badOption error) (*waiter, *fault.Error) {
	w := &waiter{call: c, pacer: newPacer(c.minBackoff, c.maxBackoff), stability: stability{period: c.stableFor}}
	w.timeout = cmp.Or(c.attemptTimeout, firstAttemptTimeout)
	if c.once {
		w.timeout = min(cmp.Or(c.attemptTimeout, checkTimeout), checkTimeout)
	}
	w.target = &target{name: text.Quote(endpoint.Redact(spelled))}
	var invalid *fault.Error
	if badOption != nil {
		invalid = fault.From(badOption, fault.BadOption)
	} else if err := (planner{c, w.pacer.wake}).plan(w.target, spelled); err != nil {
		invalid = fault.From(err, fault.BadEndpoint)
	}
	w.adopt(observation{fault: cmp.Or(invalid, fault.Newf(fault.NotAsked, "the wait ended before the first attempt"))})
	return w, invalid
}

func (p planner) plan(t *target, spelled string) error {
	e, err := endpoint.Parse(spelled)
	if err != nil {
		return fmt.Errorf("the endpoint is not valid: %w", err)
	}
	t.name, t.api = e.String(), p.api
	switch {
	case p.dialer != nil || p.exec != nil:
		return p.planFarSide(t, e)
	case e.Scheme == endpoint.Container:
		return p.planContainer(t, e)
	case p.dockerClient != nil && (e.Scheme != endpoint.Auto || p.api != "" && p.api != Docker):
		return fault.Newf(fault.BadOption, "WithDockerClient needs a container:// endpoint, or auto and the Docker API")
	}
	_, err = p.planHere(t, e)
	return err
}

// planHere plans an endpoint that this machine reaches by itself, and returns the prober that does.
func (p planner) planHere(t *target, e endpoint.Endpoint) (*prober, error) {
	switch {
	case p.dockerClient != nil:
		return p.planDockerClient(t)
	case e.Scheme != endpoint.Auto:
		return p.planAddress(t, e, discover.DockerTLS(e.Scheme))
	}
	setting, err := discover.FromSettings(string(t.api))
	if err != nil {
		return nil, fault.From(err, fault.BadSetting)
	}
	if setting != nil {
		t.name, t.source, t.api = setting.Endpoint.String(), setting.Source, API(setting.API)
		return p.planAddress(t, setting.Endpoint, setting.TLS)
	}
	t.sockets, t.source = discover.LocalSockets(string(t.api)), discover.WellKnown
	t.wellKnown, t.renames = true, true
	return p.planLocal(t), nil
}

func (p planner) planAddress(t *target, e endpoint.Endpoint, tls *dial.TLS) (*prober, error) {
	if err := e.CheckLocal(runtime.GOOS); err != nil {
		return nil, err
	}
	t.sockets = []socket{{Endpoint: e}}
	switch {
	case e.IsTCP():
		return p.planTCP(t, e, tls, nil)
	case e.Scheme == endpoint.SSH:
		t.setNodeSockets(e)
		n := p.newNode(t, &node.SSH{Host: e})
		t.machine = n
		return n.bridge, nil
	}
	return p.planLocal(t), nil
}

func (p planner) planLocal(t *target) *prober {
	local := p.newProber(t, dial.NewLocal(p.wake))
	local.files = func(ctx context.Context, address string) (fs.FS, int) {
		// With no process in sight the runtime is in a VM, or outside the caller's container.
		if pid := dial.ServerPID(ctx, address); pid != 0 {
			return os.DirFS("/"), pid
		}
		return nil, 0
	}
	t.machine, t.isLocalSocket = local, true
	return local
}

func (p planner) planTCP(t *target, e endpoint.Endpoint, tls *dial.TLS, via dial.Route) (*prober, error) {
	route := &dial.TCP{TLS: cmp.Or(p.tls, tls), Via: via}
	if e.Scheme == endpoint.HTTP && route.TLS != nil {
		return nil, fault.Newf(fault.BadOption, "TLS is set, but %s is plain HTTP; write https:// or tcp://", e)
	}
	if e.Scheme == endpoint.HTTPS {
		route.TLS = cmp.Or(route.TLS, &dial.TLS{})
	}
	if route.TLS != nil && route.TLS.UnverifiedBecause != "" {
		t.caveat = "the server's certificate was not verified: " + route.TLS.UnverifiedBecause
	}
	if via == nil {
		var err error
		if route.Proxy, err = dial.ProxyFor(e.Address(), route.TLS != nil); err != nil {
			return nil, fault.From(err, fault.BadSetting)
		}
		if route.Proxy != nil {
			t.where = func() string { return " (through the proxy " + dial.ProxyName(route.Proxy) + ")" }
		}
		if certPath := discover.DindCertPath(); certPath != "" && e.Port == "2375" {
			t.hints = map[fault.Kind]string{fault.PortRefused: fmt.Sprintf(
				"with DOCKER_TLS_CERTDIR set, docker:dind listens only on 2376: set DOCKER_HOST=tcp://%s DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=%s",
				net.JoinHostPort(e.Host, "2376"), certPath)}
		}
	}
	tcp := p.newProber(t, route)
	tcp.httpBase = (&url.URL{Scheme: "http", Host: e.Address(), Path: e.Path}).String()
	t.machine = tcp
	return tcp, nil
}

func (p planner) planDockerClient(t *target) (*prober, error) {
	if p.tls != nil {
		return nil, fault.Newf(fault.BadOption, "a Docker client brings its own TLS settings")
	}
	t.name, t.source, t.api = "the Docker client's engine", "WithDockerClient", Docker
	address, network := t.name, "tcp"
	if named, ok := p.dockerClient.(interface{ DaemonHost() string }); ok {
		t.name = endpoint.Redact(named.DaemonHost())
		if e, err := endpoint.Parse(t.name); err == nil {
			address = e.Address()
			if !e.IsTCP() {
				network = "unix"
			}
		}
	}
	t.sockets = []socket{{Endpoint: endpoint.Endpoint{Path: address}}}
	dialer := p.dockerClient.Dialer()
	client := p.newProber(t, dial.NewForeign(network, func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer(ctx) }))
	t.machine = client
	return client, nil
}

// planFarSide plans for WithDialer and WithExec, where this machine's environment and files play no part.
func (p planner) planFarSide(t *target, e endpoint.Endpoint) error {
	isSocket := e.Scheme == endpoint.Auto || e.Scheme == endpoint.Unix && !e.IsRelative()
	if !isSocket && (p.exec != nil || !e.IsTCP() && e.Scheme != endpoint.Pipe) {
		return fault.Newf(fault.BadOption, "with WithDialer or WithExec, the endpoint is a socket's whole path on the far side, or auto")
	}
	t.sockets = []socket{{Endpoint: e}}
	if e.Scheme == endpoint.Auto {
		t.setNodeSockets(e)
		t.source, t.renames = discover.WellKnown, true
	}
	switch {
	case p.exec != nil:
		t.machine = p.newTools(t, node.RunWith(p.exec))
		t.where = func() string { return " (on node " + text.Quote(p.execNode) + ")" }
	case e.IsTCP():
		_, err := p.planTCP(t, e, nil, dial.NewForeign("tcp", p.dialer))
		return err
	case e.Scheme == endpoint.Pipe:
		t.machine = p.newProber(t, dial.NewForeign("npipe", p.dialer))
	default:
		t.machine = p.newProber(t, dial.NewForeign("unix", p.dialer))
	}
	return nil
}

// setNodeSockets takes the socket that e names on another machine, or else the well-known ones.
func (t *target) setNodeSockets(e endpoint.Endpoint) {
	t.sockets = []socket{{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: e.Path}}}
	if e.Path == "" {
		t.sockets, t.wellKnown = discover.NodeSockets(string(t.api)), true
	}
}

func (p planner) newProber(t *target, route dial.Route) *prober {
	return &prober{route: route, api: t.api, needNetwork: p.networkReady, httpBase: "http://docker", answeredIn: map[string]dial.Protocol{}}
}

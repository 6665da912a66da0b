// Package target turns an endpoint and the options into something that can be probed. It reads settings, and dials nothing.
//
// Each kind of endpoint has a type in a file of its own: local, tcp, container, ssh, custom and dockerclient.
package target

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/docker"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/probe/testpod"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// Options are the caller's choices of what to probe and how to get there.
type Options struct {
	API          string // empty to detect
	NetworkReady bool
	TestPod      bool
	StableFor    time.Duration
	// FollowRestarts is for a caller that has to notice every restart.
	FollowRestarts bool
	Timeouts       probe.Timeouts

	TLS          *dial.TLS
	Dialer       dial.Func
	Exec         node.ExecFunc
	ExecNode     string
	DockerClient dial.DockerClient
	// Relay takes a panic in one of the caller's functions.
	Relay *callback.Relay

	// Kubeadm and DockerCLI, if set, say what the next command will use. They decide what an endpoint leaves open.
	Kubeadm   *kubeadm.Config
	DockerCLI *discover.DockerCLI

	// Root goes before this machine's system paths. It is "" outside tests.
	Root string
	// ThisMachine runs commands and reads files here. It is nil outside tests.
	ThisMachine node.Node
	// ForCommand says that hints are for users of the runtimewait command.
	ForCommand bool
}

func (o *Options) thisMachine() *Host {
	return &Host{Node: cmp.Or(o.ThisMachine, node.Node(node.Local{})), Name: "this machine", Unique: true}
}

// Target is one endpoint, ready to be probed.
type Target interface {
	wait.Target
	// Subject says how messages name the endpoint.
	Subject() *verdict.Subject
	// Host is the machine that the runtime is on. It is nil if that is out of reach, as over TCP.
	Host() *Host
	// Loopback is this machine if the endpoint is one of its ports, and otherwise nil. The daemon may be a process here,
	// but the port may also lead on to another machine.
	Loopback() *Host
	// Suspects returns the sockets whose daemons Host may be asked about now. It may be called from any goroutine.
	Suspects() []string
	// ClientAPIVersion is DOCKER_API_VERSION, if this machine's docker CLI would talk to the endpoint.
	ClientAPIVersion() string
	// Kubeadm is the config of the kubeadm that may run on the endpoint's machine, or nil.
	Kubeadm() *kubeadm.Config
	// Close frees everything. The target cannot be used afterwards.
	Close()
}

// Host is a machine on which commands can be run and files read.
type Host struct {
	node.Node
	// Name is the same in every call that reaches this machine. Unique says that no other machine can have it.
	Name   string
	Unique bool
	// NeedsLogin says that a command may take as long as an ssh login does.
	NeedsLogin bool
}

// New resolves an endpoint. With an error, which is a fault, the target has only its Subject.
func New(spelled string, o *Options) (Target, error) {
	e, err := endpoint.Parse(spelled)
	if err != nil {
		return Unresolved(spelled), fault.Wrapf(fault.BadEndpoint, err, "the endpoint is not valid: %v", err)
	}
	b := &base{subject: verdict.Subject{Name: e.String(), API: o.API, OS: "linux", ExecNode: o.ExecNode, ForCommand: o.ForCommand}, wakeup: wait.NewWakeup()}
	b.followKubeadm(o.Kubeadm, e)
	var t variant
	switch {
	case o.Dialer != nil || o.Exec != nil:
		t, err = newCustom(b, e, o)
	case e.Scheme == endpoint.Container:
		t, err = newContainer(b, e, o)
	case o.DockerClient != nil && (e.Scheme != endpoint.Auto || o.API != "" && o.API != runtimes.Docker):
		err = fault.Newf(fault.BadOption, "WithDockerClient needs a container:// endpoint, or auto and the Docker API")
	case e.Scheme == endpoint.Auto && b.kubeadmChooses:
		t, err = newForKubeadm(b, o)
	case e.Scheme == endpoint.Auto && o.DockerCLI != nil:
		t, err = newForDockerCLI(b, o)
	default:
		t, err = newDirect(b, e, o)
	}
	if err != nil {
		return b, fault.From(err, fault.BadEndpoint)
	}
	b.buildProber(t, o)
	return t, nil
}

// Unresolved returns a target that has only its Subject, for an error to name.
func Unresolved(spelled string) Target {
	return &base{subject: verdict.Subject{Name: text.RedactAddress(spelled)}}
}

// newDirect resolves an endpoint that this machine reaches by itself, or with the caller's Docker client.
func newDirect(b *base, e endpoint.Endpoint, o *Options) (variant, error) {
	switch {
	case o.DockerClient != nil:
		return newDockerClient(b, o)
	case e.Scheme == endpoint.Auto:
		return newAuto(b, o)
	}
	return newAddress(b, discover.Setting{Endpoint: e, TLS: discover.DockerTLS(e.Scheme)}, o)
}

func newAddress(b *base, s discover.Setting, o *Options) (variant, error) {
	if err := s.Endpoint.CheckLocal(runtime.GOOS); err != nil {
		return nil, err
	}
	switch {
	case s.Endpoint.IsTCP():
		return newTCP(b, s.Endpoint, cmp.Or(o.TLS, s.TLS), o)
	case s.Endpoint.Scheme == endpoint.SSH:
		return newSSH(b, s, o), nil
	}
	return newLocal(b, o, runtimes.Socket{Endpoint: s.Endpoint}), nil
}

// variant is a target as this package sees it. Each embeds base, and overrides what differs.
type variant interface {
	Target
	// link is nil unless reaching the machine takes a login.
	link() probe.Link
	// gate wraps a prober in what has to be true of the machine first.
	gate(probe.Prober) probe.Prober
	// disconnect closes what is open to the machine itself, as opposed to its runtime.
	disconnect()
}

// base is what every kind of target has. A kind's constructor fills in subject and the way to the sockets in config.
type base struct {
	subject verdict.Subject
	config  sockets.Config
	wakeup  wait.Wakeup
	kubeadm *kubeadm.Config
	// kubeadmChooses says that its config chooses the socket.
	kubeadmChooses bool

	sockets *sockets.Prober
	prober  probe.Prober
}

// buildProber wraps the prober of the sockets, from the inside out.
func (b *base) buildProber(t variant, o *Options) {
	b.config.API = b.subject.API
	b.config.NetworkReady = o.NetworkReady
	b.config.FollowRestarts = o.FollowRestarts
	b.config.OpenGRPC = crigrpc.Open
	b.config.OpenHTTP = docker.Open
	b.config.Wake = b.wakeup.Wake
	b.sockets = sockets.New(&b.config)

	b.prober = probe.Timed(disconnecting{t.gate(b.sockets), t.disconnect}, t.link(), o.Timeouts)
	if o.StableFor > 0 {
		b.prober = probe.Stable(b.prober, o.StableFor)
	}
	if o.TestPod {
		b.prober = testpod.New(b.prober)
	}
}

func (b *base) Probe(ctx context.Context) probe.Result { return b.prober.Probe(ctx) }
func (b *base) Reset()                                 { b.prober.Reset() }
func (b *base) Close()                                 { b.prober.Reset() }
func (b *base) WatchForChange() <-chan struct{}        { return b.wakeup }
func (b *base) Subject() *verdict.Subject              { return &b.subject }
func (b *base) Kubeadm() *kubeadm.Config               { return b.kubeadm }
func (b *base) Suspects() []string                     { return b.sockets.Suspects() }

func (*base) Cost() wait.Cost                       { return wait.DialCost }
func (*base) Host() *Host                           { return nil }
func (*base) Loopback() *Host                       { return nil }
func (*base) ClientAPIVersion() string              { return "" }
func (*base) link() probe.Link                      { return nil }
func (*base) gate(prober probe.Prober) probe.Prober { return prober }
func (*base) disconnect()                           {}

// disconnecting is a prober whose Reset also closes what its connections went through.
type disconnecting struct {
	probe.Prober
	disconnect func()
}

func (d disconnecting) Reset() {
	d.Prober.Reset()
	d.disconnect()
}

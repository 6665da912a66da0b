package target

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// dockerCLISocket is the local socket that a docker command would dial now.
// It can change, because Docker Desktop and Colima switch the current context when they start.
type dockerCLISocket struct {
	*local
	cli     *discover.DockerCLI
	root    string
	current atomic.Pointer[discover.Setting]
}

// newForDockerCLI resolves "auto" to the daemon that o.DockerCLI will dial.
func newForDockerCLI(b *base, o *Options) (variant, error) {
	setting, err := o.DockerCLI.Daemon(o.Root)
	if err != nil {
		return nil, fault.From(err, fault.BadSetting)
	}
	b.subject.Name = setting.Endpoint.String()
	b.subject.Source = setting.Source
	b.subject.API = runtimes.Docker
	if !isLocalSocket(setting.Endpoint) {
		return newAddress(b, *setting, o)
	}
	if setting.Source == discover.DockerDefault && o.DockerCLI.ConfigDir == "" {
		b.noteIgnoredDockerConfig()
	}
	t := &dockerCLISocket{local: newLocal(b, o), cli: o.DockerCLI, root: o.Root}
	t.current.Store(setting)
	b.config.Sockets = func() []runtimes.Socket { return []runtimes.Socket{{Endpoint: t.current.Load().Endpoint}} }
	return t, nil
}

func isLocalSocket(e endpoint.Endpoint) bool {
	return (e.Scheme == endpoint.Unix || e.Scheme == endpoint.Pipe) && e.CheckLocal(runtime.GOOS) == nil
}

// Subject returns a copy, since a probe may switch to another socket while a diagnosis is being reported.
func (t *dockerCLISocket) Subject() *verdict.Subject {
	current := t.current.Load()
	subject := t.subject
	subject.Name = current.Endpoint.String()
	subject.Source = current.Source
	return &subject
}

func (t *dockerCLISocket) Probe(ctx context.Context) probe.Result {
	setting, err := t.cli.Daemon(t.root)
	// A context that is half written gives an error, and the next probe reads it again.
	if err == nil && isLocalSocket(setting.Endpoint) && setting.Endpoint != t.current.Load().Endpoint {
		t.Reset()
		t.current.Store(setting)
	}
	return t.local.Probe(ctx)
}

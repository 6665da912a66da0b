package target

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// plan is what the next command and the settings say about one endpoint, at one moment.
type plan struct {
	// runtime has the API. It has the socket too, unless the endpoint names one or a node's own settings decide.
	runtime discover.Choice
	// engine is the one that a container is on, unless the caller has given a Docker client.
	engine discover.Choice
}

// dependsOnFiles reports whether the plan for e takes reading files, and so may change during a wait.
func (o *Options) dependsOnFiles(e endpoint.Endpoint) bool {
	isDiscovered := e.Scheme == endpoint.Auto || e.Scheme == endpoint.Container
	if isDiscovered && !o.hasCustomTransport() && o.DockerClient == nil {
		return true
	}
	return e.LeavesSocketOpen() && o.NextRunsOnNodes && o.ReadNext != nil
}

// plan is the one place where an endpoint, the API, the next command and the settings meet.
func (o *Options) plan(e endpoint.Endpoint, next discover.Choice) plan {
	p := plan{runtime: discover.Choice{API: o.API, Env: o.Env}}
	if e.Scheme == endpoint.Container && o.DockerClient == nil {
		p.engine = discover.Choose(runtimes.Docker, discover.Choice{Env: o.Env})
	}

	isHere := !e.IsRemote() && !o.hasCustomTransport()
	// Docker's programs are how people reach a node, so they say nothing about the runtime in it.
	runsThere := isHere || o.NextRunsOnNodes && next.API != runtimes.Docker
	if runsThere {
		p.runtime.Kubeadm = next.Kubeadm
	}
	switch {
	case isHere && e.Scheme == endpoint.Auto && o.DockerClient == nil:
		p.runtime = discover.Choose(o.API, next)
	case runsThere && e.LeavesSocketOpen() && next.Program == "kubeadm" && next.HasSocketFor(o.API):
		p.runtime = next.KubeadmOnNode(o.API)
	case runsThere && e.LeavesSocketOpen(), next.Dials(e):
		p.runtime.API = cmp.Or(o.API, next.API)
	// Another socket may be a second runtime that the caller needs, so its answers decide. But ctr never needs CRI.
	case runsThere && next.API == runtimes.Containerd && !sockets.ExpectsDocker("", runtimes.Socket{Endpoint: e}):
		p.runtime.API = cmp.Or(o.API, next.API)
	}
	return p
}

// problem returns nil unless a setting keeps the runtime or the engine from being known.
func (p plan) problem() *fault.Error {
	if !fault.Has(p.engine.Problem, fault.SettingMissing) {
		return cmp.Or(p.runtime.Problem, p.engine.Problem)
	}
	noEngine := p.engine.Problem.WithMessage("cannot reach the engine: " + p.engine.Problem.Message)
	noEngine.Kind = fault.EngineUnreachable
	return noEngine
}

// isSameAs reports whether a route that was built for p serves other too.
func (p plan) isSameAs(other plan) bool {
	where := func(c discover.Choice) discover.Choice {
		return discover.Choice{API: c.API, Named: c.Named, Sockets: c.Sockets, Problem: c.Problem, OnlyOne: c.OnlyOne, PassedOver: c.PassedOver, Kubeadm: c.Kubeadm}
	}
	return reflect.DeepEqual(where(p.runtime), where(other.runtime)) && reflect.DeepEqual(where(p.engine), where(other.engine))
}

// passedOver ends a failure's message with the files that might have named another runtime.
func passedOver(sentences []string) string {
	if sentences == nil {
		return ""
	}
	return " (" + strings.Join(sentences, "; ") + ")"
}

// FindContradiction says how a wait for the endpoints differs from what kubeadm or its kubelet will use. It is "" if it does not.
func (o *Options) FindContradiction(endpoints []string) string {
	config := o.Next.Kubeadm
	switch {
	case config == nil:
		return ""
	case o.API != "" && o.API != runtimes.CRI:
		return fmt.Sprintf("the API is %s as given, but kubeadm needs %s", o.API, runtimes.CRI)
	}
	agrees := func(spelled string) bool {
		e, err := endpoint.Parse(spelled)
		runsThere := !e.IsRemote() || o.NextRunsOnNodes
		return err != nil || runsThere && (e.LeavesSocketOpen() || config.MayDial(e) || o.Next.Dials(e))
	}
	socketIsKnown := config.Socket != nil || !config.Unread
	if socketIsKnown && len(endpoints) > 0 && !slices.ContainsFunc(endpoints, agrees) {
		given, _ := endpoint.Parse(endpoints[0]) // agrees has parsed it
		return text.Sanitize(config.OtherEndpoint(given))
	}
	return text.Sanitize(config.KubeletContradiction())
}

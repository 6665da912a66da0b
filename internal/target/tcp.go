package target

import (
	"cmp"
	"net/url"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// tcp reaches a port, through a caller's dialer if via is not nil.
func tcp(e endpoint.Endpoint, tls *dial.TLS, via dial.Route) (machine, error) {
	if e.Scheme == endpoint.HTTP && tls != nil {
		return machine{}, fault.Newf(fault.BadOption, "TLS is set, but %s is plain HTTP; write https:// or tcp://", e)
	}
	if e.Scheme == endpoint.HTTPS {
		tls = cmp.Or(tls, &dial.TLS{})
	}
	route := &dial.TCP{TLS: tls, Via: via}
	m := machine{probe: probe.Config{
		Sockets: fixed(runtimes.Socket{Endpoint: e}), Route: route,
		HTTPBase: (&url.URL{Scheme: "http", Host: e.Address(), Path: e.Path}).String(),
	}}
	if tls == nil {
		m.probe.SpeaksTLS = route.SpeaksTLS
	} else if tls.UnverifiedBecause != "" {
		m.place.Caveat = "the server's certificate was not verified: " + tls.UnverifiedBecause
	}
	if via != nil {
		return m, nil
	}
	var err error
	if route.Proxy, err = dial.ProxyFor(e.Address(), tls != nil); err != nil {
		return machine{}, fault.From(err, fault.BadSetting)
	}
	if route.Proxy != nil {
		m.hooks.Location = func() string { return " (through the proxy " + dial.ProxyName(route.Proxy) + ")" }
	}
	m.place.DindCertPath, m.place.ClientAPIVersion = discover.DindCertPath(), discover.DockerAPIVersion()
	return m, nil
}

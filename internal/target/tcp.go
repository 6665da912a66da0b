package target

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// tcp is a host and a port.
type tcp struct {
	*base
	address     endpoint.Endpoint
	thisMachine *Host
	// dialer is the caller's, or nil. With one, this machine's variables play no part.
	dialer *dial.Foreign
}

func newTCP(b *base, e endpoint.Endpoint, tls *dial.TLS, o *Options) (variant, error) {
	if e.Scheme == endpoint.HTTP && tls != nil {
		return nil, fault.Newf(fault.BadOption, "TLS is set, but %s is plain HTTP; write https:// or tcp://", e)
	}
	if e.Scheme == endpoint.HTTPS && tls == nil {
		tls = &dial.TLS{}
	}
	t := &tcp{base: b, address: e, thisMachine: o.thisMachine()}
	route := &dial.TCP{TLS: tls}
	b.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: e})
	b.config.Route = relayedRoute{route, o.Relay}
	b.config.HTTPBase = (&url.URL{Scheme: "http", Host: e.Address(), Path: e.Path}).String()
	if tls == nil {
		b.config.SpeaksTLS = route.SpeaksTLS
	} else if tls.UnverifiedBecause != "" {
		b.subject.Caveat = "the server's certificate was not verified: " + tls.UnverifiedBecause
	}
	if o.Dialer != nil {
		t.dialer = dial.NewForeign("tcp", o.Relay, o.Dialer)
		route.Via = t.dialer
		return t, nil
	}
	proxy, err := dial.ProxyFor(e.Address(), tls != nil)
	if err != nil {
		return nil, fault.From(err, fault.BadSetting)
	}
	if proxy != nil {
		route.Proxy = proxy
		b.subject.Note = " (through the proxy " + dial.ProxyName(proxy) + ")"
	}
	return t, nil
}

func (t *tcp) Probe(ctx context.Context) probe.Result {
	result := t.base.Probe(ctx)
	if fault.Has(result.Fault, fault.PortRefused) && t.address.Port == "2375" {
		result.Fault = result.Fault.WithHint(t.tlsPortHint())
	}
	return result
}

// tlsPortHint is for Docker's plain port, on which docker:dind does not listen by default.
func (t *tcp) tlsPortHint() string {
	tlsPort := net.JoinHostPort(t.address.Host, "2376")
	if certPath := discover.DindCertPath(); certPath != "" && t.dialer == nil {
		return fmt.Sprintf("with DOCKER_TLS_CERTDIR set, docker:dind listens only on 2376: set DOCKER_HOST=tcp://%s DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=%s", tlsPort, certPath)
	}
	return fmt.Sprintf("%s; a Docker with TLS, as docker:dind is by default, listens on 2376 instead (tcp://%s, with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH)", fault.PortRefused.Hint, tlsPort)
}

func (t *tcp) Loopback() *Host {
	isLoopback := t.address.Host == "localhost" || net.ParseIP(t.address.Host).IsLoopback()
	if !isLoopback || t.dialer != nil || runtime.GOOS != "linux" {
		return nil
	}
	return t.thisMachine
}

func (t *tcp) Suspects() []string { return []string{"tcp://" + t.address.Address()} }

func (t *tcp) Cost() wait.Cost {
	if t.dialer != nil {
		return dialerCost(t.dialer.Dialing)
	}
	return wait.DialCost
}

func (t *tcp) ClientAPIVersion() string {
	if t.dialer != nil {
		return ""
	}
	return discover.DockerAPIVersion()
}

// relayedRoute carries a panic to the caller, since a TLS handshake calls the functions in the caller's config.
type relayedRoute struct {
	route dial.Route
	relay *callback.Relay
}

func (r relayedRoute) Connect(ctx context.Context, addresses []string, protocol dial.Protocol) (outcomes []dial.Outcome, err error) {
	err = r.relay.Do(func() (err error) {
		outcomes, err = r.route.Connect(ctx, addresses, protocol)
		return err
	})
	return outcomes, err
}

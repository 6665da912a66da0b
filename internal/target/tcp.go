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
)

// useTCP is for a host and a port. With a caller's dialer, env plays no part.
func (r *route) useTCP(e endpoint.Endpoint, tls *dial.TLS, env discover.Env) error {
	if e.Scheme == endpoint.HTTP && tls != nil {
		return fault.Newf(fault.BadOption, "TLS is set, but %s is plain HTTP; write https:// or tcp://", e)
	}
	if e.Scheme == endpoint.HTTPS && tls == nil {
		tls = &dial.TLS{}
	}
	tcp := &dial.TCP{TLS: tls}
	r.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: e})
	r.config.Route = relayedRoute{tcp, r.options.Relay}
	r.config.HTTPBase = (&url.URL{Scheme: "http", Host: e.Address(), Path: e.Path}).String()
	if tls == nil {
		r.config.SpeaksTLS = tcp.SpeaksTLS
	} else if tls.UnverifiedBecause != "" {
		r.subject.Caveat = "the server's certificate was not verified: " + tls.UnverifiedBecause
	}
	var dindCertPath string
	r.annotations = append(r.annotations, func(result *probe.Result) {
		if fault.Has(result.Fault, fault.PortRefused) && e.Port == "2375" {
			result.Fault = result.Fault.WithHint(tlsPortHint(e.Host, dindCertPath))
		}
	})
	if r.options.Dialer != nil {
		tcp.Via = r.callersDialer("tcp")
		return nil
	}

	dindCertPath = env.DindCertPath()
	r.clientAPIVersion = env.DockerAPIVersion()
	isLoopback := e.Host == "localhost" || net.ParseIP(e.Host).IsLoopback()
	if isLoopback && runtime.GOOS == "linux" {
		r.loopback = r.thisMachine
		r.subject.DetectSudo(r.options.Root)
	}
	proxy, err := dial.ProxyIn(env.Getenv, e.Address(), tls != nil)
	if err != nil {
		return fault.From(err, fault.BadSetting)
	}
	if proxy != nil {
		tcp.Proxy = proxy
		r.subject.Note += " (through the proxy " + dial.ProxyName(proxy) + ")"
	}
	return nil
}

// tlsPortHint is for Docker's plain port, on which docker:dind does not listen by default.
func tlsPortHint(host, dindCertPath string) string {
	tlsPort := net.JoinHostPort(host, "2376")
	if dindCertPath != "" {
		return fmt.Sprintf("with DOCKER_TLS_CERTDIR set, docker:dind listens only on 2376: set DOCKER_HOST=tcp://%s DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=%s", tlsPort, dindCertPath)
	}
	return fmt.Sprintf("%s; a Docker with TLS, as docker:dind is by default, listens on 2376 instead (tcp://%s, with DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH)", fault.PortRefused.Hint, tlsPort)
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

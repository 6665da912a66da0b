package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// ProxyIn returns the proxy that an environment names for address, or nil.
func ProxyIn(getenv func(string) string, address string, secure bool) (*url.URL, error) {
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
		CGI:        getenv("REQUEST_METHOD") != "",
	}
	target := &url.URL{Scheme: "http", Host: address}
	if secure {
		target.Scheme = "https"
	}
	found, err := settings.ProxyFunc()(target)
	if err != nil || found != nil && proxyPorts[found.Scheme] == "" {
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY is not an http, https or socks5 URL") // its value may hold a password
	}
	return found, nil
}

// ProxyName names a proxy without its credentials.
func ProxyName(proxyURL *url.URL) string { return proxyURL.Scheme + "://" + proxyURL.Host }

func connectThrough(ctx context.Context, proxyURL *url.URL, address string, protocol Protocol) (*Conn, *fault.Error) {
	conn, err := connectToProxy(ctx, proxyURL, address)
	if err != nil {
		return nil, fault.Wrapf(fault.ProxyFailed, err, "the proxy failed: %s", text.Sanitize(fault.Root(cutShort(ctx, err)).Error()))
	}
	if isSOCKS(proxyURL) {
		return &Conn{Conn: conn}, nil
	}
	header := http.Header{}
	if user := proxyURL.User; user != nil {
		password, _ := user.Password()
		header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if protocol == HTTP1 {
		// As the docker CLI does: many proxies allow a tunnel only to port 443.
		return &Conn{Conn: conn, proxyHeader: header}, nil
	}
	return tunnel(ctx, conn, address, header)
}

func isSOCKS(proxyURL *url.URL) bool {
	return proxyURL.Scheme == "socks5" || proxyURL.Scheme == "socks5h"
}

func connectToProxy(ctx context.Context, proxyURL *url.URL, address string) (net.Conn, error) {
	proxyAddress := net.JoinHostPort(proxyURL.Hostname(), cmp.Or(proxyURL.Port(), proxyPorts[proxyURL.Scheme]))
	switch {
	case isSOCKS(proxyURL):
		socks, err := proxy.FromURL(proxyURL, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	case proxyURL.Scheme == "https":
		return new(tls.Dialer).DialContext(ctx, "tcp", proxyAddress)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", proxyAddress)
}

// ProxyRefusal returns the fault in a status that a proxy, not a runtime, answered with.
func ProxyRefusal(code int) *fault.Error {
	kind := fault.ProxyFailed
	if code == http.StatusForbidden || code == http.StatusProxyAuthRequired {
		kind = fault.ProxyForbidden
	}
	refusal := fault.Newf(kind, "the proxy answered %d %s", code, http.StatusText(code))
	refusal.HTTPStatus = code
	return refusal
}

func tunnel(ctx context.Context, conn net.Conn, address string, header http.Header) (*Conn, *fault.Error) {
	client := NewHTTP(&Conn{Conn: conn})
	defer client.CloseOn(ctx)()
	response, err := client.Send(&http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: header})
	if err != nil {
		conn.Close()
		return nil, fault.Wrapf(fault.ProxyFailed, err, "the proxy did not open a tunnel to %s", address)
	}
	if response.StatusCode != http.StatusOK {
		conn.Close()
		return nil, ProxyRefusal(response.StatusCode)
	}
	return &Conn{Conn: client.Hijack()}, nil
}

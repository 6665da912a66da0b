package testpod

import (
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func TestAFailedPullNamesItsStep(t *testing.T) {
	const head = `failed to do request: Head "https://mirror/v2/pause/manifests/1": `
	for step, errors := range map[string][]string{
		"at the daemon's proxy": {
			head + `proxyconnect tcp: dial tcp: lookup "http: no such host`,
			head + "proxyconnect tcp: tls: first record does not look like a TLS handshake",
			head + "proxyconnect tcp: dial tcp: lookup SECRET on 10.0.0.1:53: no such host",
			head + "proxyconnect tcp: dial tcp: address 7654321: invalid port",
			head + "socks connect tcp 10.0.0.1:1080->mirror:443: EOF",
			head + "Forbidden",
		},
		"at looking up": {head + "dial tcp: lookup mirror on 10.0.0.1:53: read udp 10.0.0.2:4000->10.0.0.1:53: i/o timeout"},
		"at connecting": {
			head + "EOF", `failed to authorize: failed to fetch anonymous token: Get "https://auth/token": dial tcp 10.0.0.1:443: i/o timeout`,
			`Get "https://mirror/v2/": net/http: request canceled while waiting for connection`, `Get "https://mirror/v2/": context deadline exceeded`,
		},
		"at TLS":                                 {head + "net/http: TLS handshake timeout", head + "http: server gave HTTP response to HTTPS client"},
		"at the login":                           {head + "unauthorized: wrong password", head + "no basic auth credentials", "pulling from host mirror failed with status code [manifests 1]: 403 Forbidden", "reading manifest 1 in mirror/pause: unauthorized: authentication required"},
		"because the registry has no such image": {"mirror/pause:1: not found", "reading manifest 1 in mirror/pause: manifest unknown"},
		"":                                       {"unexpected status code https://mirror/v2/pause/manifests/1: 429 Too Many Requests", `exec: "unpigz": executable file not found in $PATH`},
	} {
		for _, words := range errors {
			got := explainStartFailure(probe.Result{Runtime: criprobe.Containerd}, &criprobe.ServerError{Message: words}, true)
			_, named, _ := strings.Cut(got.Message, "; the pull failed ")
			if !strings.HasPrefix(named, step) || step == "" && named != "" {
				t.Errorf("want the step %q, got: %s", step, got.Message)
			}
			if strings.Contains(got.Hint, "load that image") == strings.Contains(step, "proxy") {
				t.Errorf("loading the image is a fix unless the proxy is broken, but %q gives: %s", words, got.Hint)
			}
			if strings.Contains(got.Message, "SECRET") || strings.Contains(got.Message, "7654321") {
				t.Errorf("a part of the proxy's password is shown: %s", got.Message)
			}
		}
	}
}

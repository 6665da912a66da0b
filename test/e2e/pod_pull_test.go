package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// serveNoNames is the lab's DNS server, which knows no name.
func serveNoNames(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:53")
	lab.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		packet := make([]byte, 1500)
		for {
			n, client, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			packet[2], packet[3] = 0x81, 0x83 // the query's flags become those of the answer NXDOMAIN
			_, _ = conn.WriteTo(packet[:n], client)
		}
	}()
}

func TestPodSaysAtWhichStepAPullFailed(t *testing.T) {
	serveNoNames(t)
	// A registry with a loopback address gets no proxy and no TLS check, but one with a name does.
	lab.WriteFile(t, "/etc/hosts", "127.0.0.1 localhost registry.test\n")
	answering := func(code int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(code)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	named := func(address string) string { return strings.Replace(address, "127.0.0.1", "registry.test", 1) }
	down := closed.Listener.Addr().String()

	const atProxy = "at the daemon's proxy, so other pulls will fail too"
	cases := map[string]struct{ registry, proxy, step string }{
		"quoted proxy":     {named(down), `"http://me:SECRET@` + down + `"`, atProxy},
		"proxy down":       {named(down), "http://me:SECRET@" + down, atProxy},
		"proxy login":      {named(down), "http://me:SECRET@" + answering(http.StatusProxyAuthRequired), atProxy},
		"proxy forbids":    {named(down), "http://" + answering(http.StatusForbidden), atProxy},
		"unescaped secret": {named(down), "http://me:p@SECRET/x@" + down, atProxy},
		"name":             {"unknown.test", "", "at looking up the registry's name, so other pulls"},
		"connection":       {named(down), "", "at connecting to the registry, so other pulls"},
		"TLS":              {named(untrusted.Listener.Addr().String()), "", "at TLS with the registry, so other pulls"},
		"login":            {answering(http.StatusUnauthorized), "", "at the login"},
		"forbidden":        {answering(http.StatusForbidden), "", "at the login"},
		"no image":         {answering(http.StatusNotFound), "", "the registry has no such image"},
	}
	closed.Close()
	forEachContainerd(t, func(t *testing.T, release string) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				config := lab.WorkingPodConfig()
				config.SandboxImage = c.registry + "/pause:lab"
				d := lab.PodContainerd(t, release, config)
				d.Env = append(d.Env, "HTTP_PROXY="+c.proxy, "HTTPS_PROXY="+c.proxy)
				d.Start()
				for _, opts := range podClients {
					got, err := readiness.Check(lab.Context(t), d.Endpoint(), append(options(readiness.WithAttemptTimeout(lab.Patience)), opts...)...)
					t.Log(err)
					if got.Reason != readiness.ReasonSandboxImageUnavailable {
						t.Fatalf("got %s", got.Reason)
					}
					lab.Contains(t, got.Message, c.step)
					if strings.Contains(c.step, "other pulls") {
						lab.Contains(t, got.Hint, "HTTP_PROXY, HTTPS_PROXY and NO_PROXY")
					}
					if strings.Contains(got.Hint, "load that image") == (c.step == atProxy) {
						t.Error("loading the image is a fix unless the proxy is broken")
					}
					if strings.Contains(err.Error(), "SECRET") {
						t.Error("the error has the proxy's password")
					}
				}
			})
		}
	})
}

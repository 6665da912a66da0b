package readiness_test

import (
	"bufio"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// spansNoBreak calls upset once a whole period has passed unseen, and checks that the period begins again.
func spansNoBreak(t *testing.T, runtime *readinesstest.Runtime, endpoint string, api readiness.API, upset func()) {
	const period = 500 * time.Millisecond
	var upsetAt time.Time
	// The wait stands still during a report, so no probe sees a restart.
	err := waitForRuntime(patient(t), endpoint, readiness.WithAPI(api), readiness.WithStableFor(period), unhurried,
		readiness.WithProgress(func(s readiness.Status) {
			if runtime.Set(behavior{}); upsetAt.IsZero() && s.Reason == readiness.ReasonUnstable {
				time.Sleep(period)
				upset()
				upsetAt = time.Now()
			}
		}))
	if must(t, err); upsetAt.IsZero() || time.Since(upsetAt) < period {
		t.Errorf("%s: the period spanned the break", api)
	}
}

func TestStableForSpansNoBreak(t *testing.T) {
	t.Parallel()
	for _, api := range []readiness.API{readiness.CRI, readiness.Containerd, readiness.Docker} {
		runtime := startRuntime(t, api, behavior{})
		spansNoBreak(t, runtime, runtime.Endpoint(), api, func() { runtime.Restart(behavior{}) })
		spansNoBreak(t, runtime, runtime.Endpoint(), api, func() { runtime.Set(behavior{ServerError: "oops"}) })
	}
}

// hangUp ends a reply's TCP connection, and returns when the client has closed its end too.
func hangUp(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.(*net.TCPConn).CloseWrite() // the client may have gone already
	staySilent(conn)
}

func TestStableForSeesARestartBehindAProxy(t *testing.T) {
	t.Parallel()
	runtime := startRuntime(t, readiness.Docker, behavior{})
	proxy := &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true, Dial: func(_, _ string) (net.Conn, error) { return net.Dial("unix", pathOf(runtime.Endpoint())) }},
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	for _, connection := range []string{"keep-alive", "close"} {
		noticed, notice := context.WithCancel(patient(t))
		defer notice()
		endpoint := serveHTTP(t, "tcp", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", connection)
			if strings.HasSuffix(r.URL.Path, "/events") {
				defer notice()
				defer hangUp(w)
			}
			proxy.ServeHTTP(w, r)
		})
		spansNoBreak(t, runtime, endpoint, readiness.Docker, func() {
			runtime.Restart(behavior{})
			<-noticed.Done()
			time.Sleep(50 * time.Millisecond) // the library closes the stream a moment before it records its end
		})
	}
}

func TestSlownessIsNoBreak(t *testing.T) {
	t.Parallel()
	slowVersion := serveHTTP(t, "unix", func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Api-Version", "1.51"); r.URL.Path == "/v1.51/version" {
			<-r.Context().Done()
		}
	})
	for _, endpoint := range []string{simulate(t, readiness.CRI, behavior{Delay: 1100 * time.Millisecond}), slowVersion} {
		must(t, waitForRuntime(patient(t), endpoint, readiness.WithStableFor(time.Millisecond), readiness.WithAttemptTimeout(2*time.Second)))
	}
}

func TestStableForAdmitsWhenItCannotDetectRestarts(t *testing.T) {
	t.Parallel()
	noEvents := serveHTTP(t, "tcp", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/events") {
			w.WriteHeader(http.StatusForbidden)
		}
		answerPing(w, r)
	})
	for endpoint, want := range map[string]bool{noEvents: true, simulate(t, readiness.Docker, behavior{}): false} {
		got := startWait(t, endpoint, readiness.WithStableFor(10*time.Millisecond), unhurried).endsReady().Message
		if strings.Contains(got, "could not be detected") != want {
			t.Errorf("admitting it should be %t, but the message is %q", want, got)
		}
	}
}

// The proxy answers every ping, so only the event stream shows the restarts.
func TestADockerThatKeepsRestartingBehindASlowProxyIsUnstable(t *testing.T) {
	t.Parallel()
	const roundTrip, lifetime, period = 600 * time.Millisecond, 1700 * time.Millisecond, 4 * time.Second
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		proxy := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				for requests := bufio.NewReader(far); ; {
					request, err := http.ReadRequest(requests)
					if err != nil {
						return
					}
					time.Sleep(roundTrip / 2)
					lifeLeft := lifetime - time.Since(began)%lifetime
					time.Sleep(roundTrip / 2)
					const head = "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\nServer: Docker/28.5.2\r\n"
					if strings.HasSuffix(request.URL.Path, "/events") {
						_, _ = io.WriteString(far, head+"\r\n")
						time.Sleep(lifeLeft)
						return
					}
					_, _ = io.WriteString(far, head+"Content-Length: 0\r\n\r\n")
				}
			}()
			return near, nil
		})
		err := waitForRuntime(patient(t), "tcp://proxy.invalid:2375", proxy, readiness.WithAPI(readiness.Docker), readiness.WithStableFor(period))
		fails(t, err, readiness.ReasonUnstable, "restarted")
		time.Sleep(period) // for the proxy's goroutines
	})
}

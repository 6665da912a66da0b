package readiness_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/grpc"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

type behavior = readinesstest.Behavior

func startRuntime(t *testing.T, api readiness.API, b behavior) *readinesstest.Runtime {
	testenv.NeedUnix(t)
	return readinesstest.Start(t, api, b)
}

func simulate(t *testing.T, api readiness.API, b behavior) string {
	return startRuntime(t, api, b).Endpoint()
}

// serveBoth serves gRPC and HTTP/1 on one socket.
func serveBoth(t *testing.T, handler http.HandlerFunc) string {
	listener, endpoint := listen(t, "unix")
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	serve(t, listener, server)
	return endpoint
}

// docker29 also answers gRPC, though with none of the services that are asked for.
func docker29(t *testing.T, ping http.HandlerFunc) string {
	buildKit := grpc.NewServer()
	return serveBoth(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			buildKit.ServeHTTP(w, r)
		} else {
			ping(w, r)
		}
	})
}

// docker1703 refuses the API versions that later clients use, and has no version in its ping.
func docker1703(t *testing.T) string {
	return serveHTTP(t, "unix", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("API-Version", "1.26")
		answer, known := map[string]string{"GET /_ping": "OK", "GET /v1.26/version": `{"Version": "17.03.2-ce"}`}[r.Method+" "+r.URL.Path]
		if !known {
			http.Error(w, "client is newer than server", http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, answer)
	})
}

// inFrontOf passes on the gRPC calls that allow accepts, and has a 404 for HTTP/1.
func inFrontOf(t *testing.T, runtime string, allow func(*http.Request) bool) string {
	transport := &http.Transport{Protocols: new(http.Protocols), Dial: func(_, _ string) (net.Conn, error) { return net.Dial("unix", pathOf(runtime)) }}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "runtime" }}
	return serveBoth(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && allow(r) {
			proxy.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
}

func crio(t *testing.T) string {
	return inFrontOf(t, simulate(t, readiness.CRI, behavior{}), func(r *http.Request) bool { return r.Header.Get("Content-Type") == "application/grpc" })
}

func TestReady(t *testing.T) {
	t.Parallel()
	deprecated := []readiness.Condition{{Type: "RuntimeReady", Status: true}, {Type: "ContainerdHasNoDeprecationWarnings", Reason: "ContainerdHasDeprecationWarnings"}}
	is := func(api readiness.API, runtime, version, apiVersion string) readiness.Status {
		return readiness.Status{Ready: true, Reason: readiness.ReasonReady, API: api, Runtime: runtime, Version: version, APIVersion: apiVersion}
	}
	for name, c := range map[string]struct {
		endpoint string
		want     readiness.Status
	}{
		"with no network":         {simulate(t, readiness.Containerd, behavior{}), is("cri", "containerd", "v2.1.0", "v1")},
		"with another condition":  {simulate(t, readiness.Containerd, behavior{Conditions: deprecated}), is("cri", "containerd", "v2.1.0", "v1")},
		"only v1alpha2":           {simulate(t, readiness.Containerd, behavior{Version: "1.5.2", V1Alpha2Only: true}), is("cri", "containerd", "1.5.2", "v1alpha2")},
		"CRI-O":                   {crio(t), is("cri", "cri-o", "1.34.0", "v1")},
		"Docker 17.03":            {docker1703(t), is("docker", "docker", "17.03.2-ce", "1.26")},
		"Docker 29":               {docker29(t, answerPing), is("docker", "docker", "28.5.2", "1.51")},
		"Docker over TCP":         {serveHTTP(t, "tcp", answerPing), is("docker", "docker", "28.5.2", "1.51")},
		"Podman":                  {simulate(t, readiness.Docker, behavior{Name: "podman", Version: "5.8.2"}), is("docker", "podman", "5.8.2", "1.51")},
		"a CRI that takes 5 s":    {simulate(t, readiness.CRI, behavior{Delay: 5 * time.Second}), is("cri", "cri-o", "1.34.0", "v1")},
		"a Docker that takes 5 s": {simulate(t, readiness.Docker, behavior{Delay: 5 * time.Second}), is("docker", "docker", "28.5.2", "1.51")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.want.Endpoint = c.endpoint
			withAPI := readiness.WithAPI(c.want.API)
			detected, chosen := startWait(t, c.endpoint), startWait(t, c.endpoint, withAPI)
			checked, err := checkOnce(patient(t), c.endpoint)
			must(t, err)
			for _, got := range []readiness.Status{checked, detected.endsReady(), chosen.endsReady()} {
				if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(got, "Conditions", "Attempts", "Elapsed")); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func TestContainerdAPISaysNothingOfCRI(t *testing.T) {
	endpoint := simulate(t, readiness.Containerd, behavior{InitFor: time.Hour})
	must(t, check(t, endpoint, readiness.WithAPI(readiness.Containerd)))
	fails(t, check(t, endpoint), readiness.ReasonInitializing)
}

func TestV1Alpha2IsNotAskedOfARuntimeWithV1(t *testing.T) {
	var asked atomic.Bool
	for _, b := range []behavior{{}, {InitFor: time.Hour}, {ServerError: "broken"}} {
		_ = check(t, inFrontOf(t, simulate(t, readiness.Containerd, b), func(r *http.Request) bool {
			asked.CompareAndSwap(false, strings.Contains(r.URL.Path, "v1alpha2"))
			return true
		}))
	}
	if asked.Load() {
		t.Error("v1alpha2 was asked, which makes containerd record a deprecation")
	}
}

func TestRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		before func(t *testing.T, path string)
		first  readiness.Reason
	}{
		"a missing directory": {func(t *testing.T, path string) { must(t, os.RemoveAll(strings.TrimSuffix(path, "/a/x.sock"))) }, readiness.ReasonSocketMissing},
		"a stale socket":      {staleSocket, readiness.ReasonConnectionRefused},
		"a directory":         {func(t *testing.T, path string) { must(t, os.Mkdir(path, 0o755)) }, readiness.ReasonNotASocket},
	} {
		t.Run("from "+name, func(t *testing.T) {
			dir := testenv.Dir(t) + "/run"
			path := dir + "/a/x.sock"
			must(t, os.MkdirAll(dir+"/a", 0o755))
			c.before(t, path)
			w := startWait(t, path, readiness.WithoutFailFast())
			w.reaches(c.first)
			for range 3 {
				must(t, os.RemoveAll(dir))
				must(t, os.MkdirAll(dir+"/a", 0o755))
			}
			simulate(t, readiness.Containerd, behavior{Path: path, StartAfter: 20 * time.Millisecond, InitFor: 20 * time.Millisecond})
			w.endsReady()
		})
	}
	t.Run("from a socket replaced under a hung connection", func(t *testing.T) {
		accepted := make(chan bool, 10)
		endpoint := serveRaw(t, "unix", func(conn net.Conn) {
			accepted <- true
			staySilent(conn)
		})
		w := startWait(t, endpoint, readiness.WithAPI(readiness.CRI), readiness.WithAttemptTimeout(time.Hour))
		<-accepted
		simulate(t, readiness.Containerd, behavior{Path: pathOf(endpoint)})
		w.endsReady()
	})
}

// placeSocket gives path a socket that already listens. A stall between bind and listen would bring no second notice.
func placeSocket(t *testing.T, api readiness.API, path string) {
	listening := pathOf(simulate(t, api, behavior{Path: testenv.Dir(t) + "/x.sock"}))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.Link(listening, path))
}

func TestASocketEndsTheSleep(t *testing.T) {
	if _, err := os.Stat("/proc/sys/fs/inotify"); err != nil {
		t.Skip("only Linux watches sockets")
	}
	dir := testenv.Dir(t)
	must(t, os.Symlink(dir+"/real/place", dir+"/link"))
	for path, watched := range map[string]string{"/x.sock": "/x.sock", "/not/yet/x.sock": "/not/yet/x.sock", "/real/place/x.sock": "/link/x.sock"} {
		w := startWait(t, dir+watched, readiness.WithBackoff(time.Hour, time.Hour), unhurried)
		w.reaches(readiness.ReasonSocketMissing)
		time.Sleep(20 * time.Millisecond) // as a rule the wait is asleep by then, but it has to end either way
		placeSocket(t, readiness.CRI, dir+path)
		w.endsReady()
	}
}

// A server makes its socket with bind, and the listen that follows gives no notice.
func TestOnlyANewSocketThatRefusesIsSoonTriedAgain(t *testing.T) {
	path := testenv.Dir(t) + "/x.sock"
	staleSocket(t, path)
	for age, want := range map[time.Duration]bool{0: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
			err := waitForRuntime(patient(t), path, readiness.WithBackoff(time.Hour, time.Hour))
			attempts := fails(t, err, readiness.ReasonConnectionRefused).Status.Attempts
			if (attempts > 1) != want {
				t.Errorf("a socket that is %s old got %d attempts", age, attempts)
			}
		})
	}
}

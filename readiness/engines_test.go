//go:build unix

package readiness_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestAContainerThatWasRenamedDoesNotStandInForItsSuccessor(t *testing.T) {
	t.Parallel()
	empty := nodeBehavior{Runtime: behavior{StartAfter: time.Hour}}
	old, successor := readinesstest.StartNode(t, empty), readinesstest.StartNode(t, empty)
	// The engine gives the name to another container, and the commands in the old one live on.
	var named atomic.Pointer[readinesstest.Node]
	named.Store(old)
	engine := serveHTTP(t, "unix", (&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return named.Load().Dialer()(ctx) }},
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		ErrorLog:  log.New(io.Discard, "", 0),
	}).ServeHTTP)

	next := changes(t, "container://node", readiness.WithDockerClient(&dockerClient{pathOf(engine)}))
	if got := next(); got.Reason != readiness.ReasonSocketMissing {
		t.Fatalf("want SocketMissing at first, got %+v", got)
	}
	named.Store(successor)
	old.Runtime().Restart(behavior{})
	successor.Runtime().Restart(behavior{ServerError: "the successor"})
	time.Sleep(50 * time.Millisecond) // for the old container's command to find its socket
	for got := next(); !strings.Contains(got.Message, "the successor"); got = next() {
		if got.Ready {
			t.Fatal("the old container's runtime was taken for the new one's")
		}
	}
}

func TestANodeWithNoShellAndNoSystemdIsUnsupportedAtOnce(t *testing.T) {
	t.Parallel()
	engine := serveHTTP(t, "unix", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.51")
		switch request := path.Base(r.URL.Path); {
		case request == "_ping", request == "logs":
		case request == "exec":
			fmt.Fprint(w, `{"Id": "e"}`)
		case request == "start":
			const complaint = "OCI runtime exec failed: exec failed: unable to start container process: executable file not found in $PATH"
			w.Header().Set("Transfer-Encoding", "identity")
			fmt.Fprintf(w, "\x01\x00\x00\x00\x00\x00\x00%c%s", len(complaint), complaint)
		case strings.HasSuffix(r.URL.Path, "/e/json"):
			fmt.Fprint(w, `{"ExitCode": 126}`)
		case request == "json":
			fmt.Fprintf(w, `{"Id": "1234", "Name": "/talos", "Path": "/sbin/init", "State": {"Status": "running", "StartedAt": %q}}`, time.Now().Format(time.RFC3339))
		default:
			http.NotFound(w, r)
		}
	})
	// The attempt takes dozens of requests, for which the 10 s of a Check can be too little on a loaded machine.
	err := waitForRuntime(patient(t), "container://talos", readiness.WithDockerClient(&dockerClient{pathOf(engine)}), readiness.WithFailFast(0), unhurried)
	if attempts := fails(t, err, readiness.ReasonUnsupported, "has no crictl").Status.Attempts; attempts != 1 {
		t.Errorf("it took %d attempts, want 1", attempts)
	}
}

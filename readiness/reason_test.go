package readiness_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func answerWith(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
}

const hopeful, permanent = false, true

// reasonCase is an endpoint, and how a check of it fails.
type reasonCase struct {
	endpoint  string
	opts      []readiness.Option
	reason    readiness.Reason
	permanent bool
	words     string
}

func (c reasonCase) matches(t *testing.T, status readiness.Status, err error) {
	t.Helper()
	failure := fails(t, err, c.reason, c.words)
	if failure.Permanent != c.permanent || status.Reason != c.reason || status.Message != failure.Status.Message {
		t.Errorf("got %+v and %+v", status, failure)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fs.ErrNotExist) != (c.reason == "SocketMissing") ||
		errors.Is(err, fs.ErrPermission) && c.reason != "PermissionDenied" {
		t.Errorf("the causes are %v", failure.Unwrap())
	}
}

// TestReasons has those of a local socket or port. The others are with TLS, containers, ssh, stability and preflight.
func TestReasons(t *testing.T) {
	dir := testenv.Dir(t)
	staleSocket(t, dir+"/stale.sock")
	testenv.WriteFile(t, dir+"/file", "")
	strangeGRPC, strangeEndpoint := listen(t, "unix")
	server := grpc.NewServer()
	go func() { _ = server.Serve(strangeGRPC) }()
	defer server.Stop()
	containerd := func(b behavior) string { return simulate(t, readiness.Containerd, b) }
	conditions := func(list ...readiness.Condition) string {
		return containerd(behavior{Conditions: append([]readiness.Condition{}, list...)})
	}
	ask := func(api readiness.API) []readiness.Option { return options(readiness.WithAPI(api)) }

	for name, c := range map[string]reasonCase{
		"no socket":            {dir + "/no/x.sock", nil, "SocketMissing", hopeful, "/no/x.sock does not exist"},
		"a stale socket":       {dir + "/stale.sock", nil, "ConnectionRefused", hopeful, "nothing listens"},
		"a closed port":        {closedPort(t), nil, "ConnectionRefused", hopeful, "refused the connection"},
		"a hang-up":            {serveRaw(t, "unix", func(net.Conn) {}), nil, "NoAnswer", hopeful, "closed the connection"},
		"a hang-up over TCP":   {serveRaw(t, "tcp", func(net.Conn) {}), nil, "NoAnswer", hopeful, "closed the connection"},
		"containerd 1 starts":  {containerd(behavior{Version: "v1.7.27", InitFor: time.Hour}), nil, "Initializing", hopeful, "not initialized yet"},
		"containerd 2 starts":  {containerd(behavior{InitFor: time.Hour}), nil, "Initializing", hopeful, "not initialized yet"},
		"Docker's 500":         {simulate(t, readiness.Docker, behavior{ServerError: "disk full"}), nil, "ServerError", hopeful, "500 Internal Server Error: disk full"},
		"a gateway's 502":      {serveHTTP(t, "tcp", answerWith(502, "no upstream")), nil, "ServerError", hopeful, "no upstream"},
		"words of denial":      {containerd(behavior{ServerError: "open /x: permission denied"}), nil, "ServerError", hopeful, "permission denied"},
		"Docker's such words":  {simulate(t, readiness.Docker, behavior{ServerError: "permission denied"}), nil, "ServerError", hopeful, "permission denied"},
		"RuntimeReady false":   {conditions(readiness.Condition{Type: "RuntimeReady", Reason: "DockerDaemonNotReady"}), nil, "RuntimeNotReady", hopeful, "DockerDaemonNotReady"},
		"RuntimeReady absent":  {conditions(readiness.Condition{Type: "NetworkReady", Status: true}), nil, "RuntimeNotReady", hopeful, "does not report RuntimeReady"},
		"no conditions":        {conditions(), nil, "RuntimeNotReady", hopeful, "does not report RuntimeReady"},
		"no network":           {containerd(behavior{}), options(readiness.WithNetworkReady()), "NetworkNotReady", hopeful, "cni plugin not initialized"},
		"a directory":          {dir, nil, "NotASocket", permanent, "is a directory"},
		"a file":               {dir + "/file", nil, "NotASocket", permanent, "is a file"},
		"below a file":         {dir + "/file/x.sock", nil, "NotASocket", permanent, "/file is a file"},
		"an authorizer's 403":  {serveHTTP(t, "unix", answerWith(403, "denied by plugin")), nil, "PermissionDenied", permanent, "denied by plugin"},
		"CRI disabled":         {containerd(behavior{DisableCRI: true}), nil, "CRIDisabled", permanent, "disabled_plugins"},
		"CRI failed":           {containerd(behavior{PluginError: "invalid plugin config"}), nil, "CRIPluginFailed", permanent, "invalid plugin config"},
		"CRI of Docker":        {simulate(t, readiness.Docker, behavior{}), ask("cri"), "WrongProtocol", permanent, "WithAPI(readiness.Docker)"},
		"CRI of Docker 29":     {docker29(t, answerPing), ask("cri"), "WrongProtocol", permanent, "WithAPI(readiness.Docker)"},
		"Docker of containerd": {containerd(behavior{}), ask("docker"), "WrongProtocol", permanent, "WithAPI(readiness.CRI)"},
		"200 to everything":    {serveHTTP(t, "tcp", answerWith(200, "It works")), nil, "WrongProtocol", permanent, "a web server that is not Docker"},
		"another gRPC server":  {strangeEndpoint, nil, "WrongProtocol", permanent, "neither CRI nor containerd"},
		"an SSH server":        {serveRaw(t, "tcp", func(c net.Conn) { _, _ = io.WriteString(c, "SSH-2.0-OpenSSH_9.2\r\n"); staySilent(c) }), nil, "WrongProtocol", permanent, "SSH-2.0"},
		"an empty endpoint":    {"", nil, "InvalidEndpoint", permanent, "unset variable"},
		"an unknown API":       {dir, ask("rkt"), "InvalidOption", permanent, `"rkt"`},
	} {
		t.Run(name, func(t *testing.T) {
			status, err := checkOnce(patient(t), c.endpoint, c.opts...)
			c.matches(t, status, err)
		})
	}
}

func TestTheWrongAPIOfCRIOIsReportedWithItsName(t *testing.T) {
	for _, api := range []readiness.API{readiness.Docker, readiness.Containerd} {
		c := reasonCase{crio(t), options(readiness.WithAPI(api)), "WrongProtocol", permanent, "cri-o"}
		status, err := checkOnce(patient(t), c.endpoint, c.opts...)
		c.matches(t, status, err)
	}
}

// An attempt that runs out before it has connected and tried both protocols has another reason.
// So these attempts are long, and run side by side.
func TestAnUnfinishedAnswerEndsWithTheAttempt(t *testing.T) {
	t.Parallel()
	const timeout = 8 * time.Second
	hung := simulate(t, readiness.Containerd, behavior{Hang: true})
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	drip := func(conn net.Conn) {
		for _, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\n\r\n"); err == nil; _, err = io.WriteString(conn, "O") {
			time.Sleep(timeout / 40)
		}
	}
	asDocker := options(readiness.WithAPI(readiness.Docker))
	var checking sync.WaitGroup
	defer checking.Wait()
	for name, c := range map[string]struct {
		endpoint string
		opts     []readiness.Option
	}{
		"silence":                   {serveRaw(t, "unix", staySilent), nil},
		"silence with no deadlines": {pathOf(serveRaw(t, "unix", staySilent)), options(dialBelow(""))},
		"a hung CRI":                {hung, nil},
		"a starting dockerd":        {simulate(t, readiness.Docker, behavior{InitFor: time.Hour}), asDocker},
		"a stalled Docker 29":       {docker29(t, stall), nil},
		"a stalled CRI-O":           {inFrontOf(t, hung, func(*http.Request) bool { return true }), nil},
		"a dripping reply":          {serveRaw(t, "unix", drip), asDocker},
	} {
		checking.Go(func() {
			t.Run(name, func(t *testing.T) {
				status, err := checkOnce(patient(t), c.endpoint, append(c.opts, readiness.WithAttemptTimeout(timeout))...)
				reasonCase{reason: "NoAnswer", permanent: hopeful, words: "did not answer"}.matches(t, status, err)
			})
		})
	}
}

func TestForbiddenSocket(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("nothing is forbidden to root; the tests of real runtimes cover this as another user")
	}
	endpoint := simulate(t, readiness.CRI, behavior{})
	must(t, os.Chmod(pathOf(endpoint), 0))
	err := check(t, endpoint)
	if fails(t, err, readiness.ReasonPermissionDenied, "mode 0000", "in groups"); !errors.Is(err, fs.ErrPermission) {
		t.Error("the error is not fs.ErrPermission")
	}
}

func TestErrorText(t *testing.T) {
	err := &readiness.Error{Status: readiness.Status{
		Endpoint: "unix:///run/x.sock", Reason: readiness.ReasonCRIDisabled, Elapsed: 5003 * time.Millisecond, Message: "it is off", Hint: "turn it on",
	}}
	if want := "it is off. The container runtime at unix:///run/x.sock is not ready (CRIDisabled). Fix: turn it on"; err.Error() != want {
		t.Errorf("got %q", err)
	}
}

func TestEveryReasonIsInTheManual(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	must(t, err)
	manual, err := os.ReadFile("../docs/troubleshooting.md")
	must(t, err)
	reasons := regexp.MustCompile(`Reason\(fault\.Reason(\w+)\)`).FindAllSubmatch(source, -1)
	if len(reasons) == 0 {
		t.Fatal("reason.go has no reasons")
	}
	for _, reason := range reasons {
		if name := string(reason[1]); name != "Ready" && !strings.Contains(string(manual), "### "+name) {
			t.Errorf("%s is missing", reason[1])
		}
	}
}

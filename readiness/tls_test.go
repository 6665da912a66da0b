package readiness_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testca"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

// serveTLS is a Docker that wants a client certificate, if it has a CA to check it with.
func serveTLS(t *testing.T, cert tls.Certificate, clients *testca.CA) string {
	config := &tls.Config{Certificates: []tls.Certificate{cert}}
	if clients != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, clients.Pool()
	}
	listener, endpoint := listen(t, "tcp")
	serve(t, tls.NewListener(listener, config), &http.Server{Handler: http.HandlerFunc(answerPing)})
	return endpoint
}

func filesIn(dir string) readiness.Option {
	return readiness.WithTLSFiles(dir+"/ca.pem", dir+"/cert.pem", dir+"/key.pem")
}

func TestTLSFilesAreReadOnEveryAttempt(t *testing.T) {
	ca, dir := testca.New(t), testenv.Dir(t)
	w := startWait(t, serveTLS(t, ca.Issue("127.0.0.1"), ca), filesIn(dir), readiness.WithoutFailFast())
	w.reaches(readiness.ReasonTLSNotReady, "ca.pem does not exist")
	testenv.WriteFile(t, dir+"/ca.pem", "-----BEGIN CERTIFICATE-----\nMIIB")
	w.reaches(readiness.ReasonTLSNotReady, "no complete certificate")
	testca.New(t).WriteFiles(dir)
	w.reaches(readiness.ReasonTLSRejected, "not trusted")
	ca.WriteFiles(dir + "/next")
	must(t, os.Rename(dir+"/next/ca.pem", dir+"/ca.pem"))
	w.reaches(readiness.ReasonTLSRejected, "rejected this client")
	must(t, os.Rename(dir+"/next/key.pem", dir+"/key.pem"))
	w.reaches(readiness.ReasonTLSNotReady, "not a usable pair")

	cert, err := os.ReadFile(dir + "/next/cert.pem")
	must(t, err)
	testenv.WriteFile(t, dir+"/cert.pem", "\ufeff"+strings.ReplaceAll(string(cert), "\n", "\r\n"))
	w.endsReady()
}

func TestTLSConfig(t *testing.T) {
	ca := testca.New(t)
	config := readiness.WithTLSConfig(&tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{ca.Issue()}})
	endpoint := serveTLS(t, ca.Issue("127.0.0.1"), ca)
	must(t, check(t, endpoint, config))
	must(t, check(t, strings.Replace(endpoint, "tcp", "https", 1), config))
	fails(t, check(t, serveTLS(t, ca.Issue("docker", "10.0.0.7"), ca), config), readiness.ReasonTLSRejected, "is for docker, 10.0.0.7, not for 127.0.0.1")
	fails(t, check(t, serveHTTP(t, "tcp", answerPing), config), readiness.ReasonWrongProtocol, "without TLS", "2376")
	for _, api := range []readiness.API{readiness.Docker, readiness.CRI} {
		fails(t, check(t, endpoint, readiness.WithAPI(api)), readiness.ReasonWrongProtocol, "speaks TLS")
	}
}

func TestDockersTLSVariables(t *testing.T) {
	home, ca := testenv.Root(t), testca.New(t)
	ca.WriteFiles(home + "/.docker")
	ca.WriteFiles(home + "/only-ca")
	must(t, os.Remove(home+"/only-ca/cert.pem"))
	mutual, open, plain := serveTLS(t, ca.Issue("127.0.0.1"), ca), serveTLS(t, ca.Issue("127.0.0.1"), nil), serveHTTP(t, "tcp", answerPing)
	for _, c := range []struct {
		variables, host string
		reason          readiness.Reason
		message         string
	}{
		{"DOCKER_TLS_VERIFY=1", mutual, "Ready", ""},
		{"DOCKER_TLS_VERIFY=0", mutual, "Ready", ""},
		{"DOCKER_TLS_VERIFY=1", simulate(t, readiness.Docker, behavior{}), "Ready", ""},
		{"DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=~/only-ca", open, "Ready", ""},
		{"DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=~/only-ca", mutual, "TLSNotReady", "cert.pem does not exist"},
		{"DOCKER_CERT_PATH=~/.docker", plain, "Ready", ""},
		{"DOCKER_CERT_PATH=~/.docker", mutual, "WrongProtocol", "speaks TLS"},
		{"DOCKER_TLS=1", serveTLS(t, testca.New(t).Issue(), nil), "Ready", "not verified"},
	} {
		t.Run(c.variables, func(t *testing.T) {
			setVariables(t, strings.ReplaceAll(c.variables, "~", home)+" DOCKER_HOST="+c.host)
			if s, _ := checkOnce(patient(t), "auto"); s.Reason != c.reason || !strings.Contains(s.Message, c.message) {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func setVariables(t *testing.T, assignments string) {
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

// The name "docker.invalid" is never resolved: only the proxy, which is the test's own, is given it.
func TestProxies(t *testing.T) {
	ca := testca.New(t)
	secure := strings.TrimPrefix(serveTLS(t, ca.Issue("docker.invalid"), nil), "tcp://")
	proxy := strings.TrimPrefix(serveHTTP(t, "tcp", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") == "":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Host == "docker.invalid:2375" && r.Method == http.MethodGet:
			answerPing(w, r)
		case r.Host == "docker.invalid:2376" && r.Method == http.MethodConnect:
			near, _, _ := http.NewResponseController(w).Hijack()
			defer near.Close()
			if far, err := net.Dial("tcp", secure); err == nil {
				defer far.Close()
				_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
				go func() { _, _ = io.Copy(near, far) }()
				_, _ = io.Copy(far, near)
			}
		case r.Method == http.MethodConnect:
			w.WriteHeader(http.StatusForbidden)
		default:
			w.WriteHeader(http.StatusBadGateway)
		}
	}), "tcp://")

	setVariables(t, "HTTP_PROXY=http://me:secret@"+proxy+" HTTPS_PROXY=http://me:secret@"+proxy)
	must(t, check(t, "tcp://docker.invalid:2375"))
	must(t, check(t, "tcp://docker.invalid:2376", readiness.WithTLSConfig(&tls.Config{RootCAs: ca.Pool()})))
	must(t, check(t, simulate(t, readiness.CRI, behavior{})))
	if err := check(t, "tcp://docker.invalid:1"); strings.Contains(fails(t, err, readiness.ReasonUnreachable, "502", "proxy http://"+proxy, "NO_PROXY").Status.Message, "secret") {
		t.Error("the error has the proxy's password")
	}
	t.Setenv("HTTP_PROXY", proxy)
	fails(t, check(t, "tcp://docker.invalid:2375"), readiness.ReasonPermissionDenied, "407")
	t.Setenv("HTTP_PROXY", strings.TrimPrefix(closedPort(t), "tcp://"))
	fails(t, check(t, "tcp://docker.invalid:2375"), readiness.ReasonUnreachable, "the proxy failed")
}

func TestASOCKSProxyIsGivenTheName(t *testing.T) {
	docker := strings.TrimPrefix(serveHTTP(t, "tcp", answerPing), "tcp://")
	proxy := strings.TrimPrefix(serveRaw(t, "tcp", func(near net.Conn) {
		const port2375 = "\x09\x47"
		for _, step := range []struct{ request, reply string }{
			{"\x05\x01\x00", "\x05\x00"},
			{"\x05\x01\x00\x03\x0edocker.invalid" + port2375, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
		} {
			request := make([]byte, len(step.request))
			if _, err := io.ReadFull(near, request); err != nil || string(request) != step.request {
				return
			}
			_, _ = io.WriteString(near, step.reply)
		}
		if far, err := net.Dial("tcp", docker); err == nil {
			defer far.Close()
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}), "tcp://")

	t.Setenv("HTTP_PROXY", "socks5://"+proxy)
	must(t, check(t, "tcp://docker.invalid:2375"))
	t.Setenv("HTTP_PROXY", "socks4://"+proxy)
	fails(t, check(t, "tcp://docker.invalid:2375"), readiness.ReasonInvalidEndpoint, "not an http, https or socks5 URL")
}

func TestDockersPlainPortPointsToItsTLSPort(t *testing.T) {
	refuses := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("connect: connection refused")
	})
	fails(t, check(t, "tcp://docker.invalid:2375", refuses), readiness.ReasonConnectionRefused, "tcp://docker.invalid:2376")
}

//go:build unix

package readiness_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestTheSameStateGivesTheSameText(t *testing.T) {
	t.Parallel()
	resets := serveRaw(t, "tcp", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_ = conn.(*net.TCPConn).SetLinger(0)
	})
	resetEngine := dialerFunc(func(context.Context) (net.Conn, error) { return net.Dial("tcp", strings.TrimPrefix(resets, "tcp://")) })
	var calls atomic.Int32
	failsWith := func(failure func(call int) error) readiness.Option {
		return readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, failure(int(calls.Add(1))) })
	}
	emptyNode := readinesstest.StartNode(t, nodeBehavior{Runtime: behavior{StartAfter: time.Hour}})
	for name, c := range map[string]struct {
		endpoint string
		opts     []readiness.Option
	}{
		"a missing socket":  {testenv.Dir(t) + "/x.sock", nil},
		"initializing":      {simulate(t, readiness.Containerd, behavior{InitFor: time.Hour}), nil},
		"a node":            {emptyNode.Endpoint(), options(readiness.WithDockerClient(emptyNode))},
		"a reset":           {resets, nil},
		"a reset under TLS": {resets, options(readiness.WithTLSConfig(&tls.Config{}))},
		"a reset engine":    {"container://node", options(readiness.WithDockerClient(resetEngine))},
		"a DNS server that is down": {"tcp://node.invalid:1", options(failsWith(func(call int) error {
			return &net.DNSError{Name: "node.invalid", Err: fmt.Sprintf("read udp [::1]:%d->[::1]:53: read: connection refused", 40000+call)}
		}))},
		"a dialer's own connection": {"/x.sock", options(failsWith(func(call int) error {
			return fmt.Errorf("ssh: handshake failed: read tcp 127.0.0.1:%d->127.0.0.1:22: read: connection reset by peer", 40000+call)
		}))},
		"an expired certificate": {"/x.sock", options(failsWith(func(call int) error {
			return x509.CertificateInvalidError{Reason: x509.Expired, Detail: fmt.Sprintf("current time %s is after 2020-01-01T00:00:00Z", time.Unix(2e9+int64(call), 0).Format(time.RFC3339))}
		}))},
	} {
		if first, second := check(t, c.endpoint, c.opts...), check(t, c.endpoint, c.opts...); first == nil || second == nil || first.Error() != second.Error() {
			t.Errorf("%s: want the same failure twice, got\n%v\n%v", name, first, second)
		}
	}
}

func TestASecretInAnEndpointIsNeverEchoed(t *testing.T) {
	t.Parallel()
	refuse := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, os.ErrPermission })
	for _, endpoint := range []string{
		"https://h.invalid:2376/?token=SECRET", "tcp://me:SECRET@h.invalid:2376", "ssh://me:SECRET@h.invalid",
		"ssh://h.invalid?token=SECRET", "container://node?token=SECRET", "h.invalid:2376?token=SECRET", "ftp://h.invalid/?SECRET",
	} {
		status, err := checkOnce(patient(t), endpoint, refuse)
		if said := fmt.Sprintf("%v %+v", err, status); err == nil || strings.Contains(said, "SECRET") {
			t.Errorf("%s: want a failure without the secret, got %s", endpoint, said)
		}
	}
}

func TestABadDockerConfigIsPassedOverAndNamed(t *testing.T) {
	for name, path := range map[string]string{"invalid": "/.docker/config.json", "unreadable": "/.docker/config.json/file"} {
		t.Run(name, func(t *testing.T) {
			root := testenv.Root(t)
			testenv.WriteFile(t, root+path, `{"currentContext": "other", "auths": SECRET`)
			err := check(t, "auto", readiness.WithAPI(readiness.Docker))
			if fails(t, err, readiness.ReasonSocketMissing, "was passed over", root+"/.docker/config.json"); strings.Contains(err.Error(), "SECRET") {
				t.Errorf("the file is quoted in: %v", err)
			}
			simulate(t, readiness.Docker, behavior{Path: root + "/var/run/docker.sock"})
			must(t, check(t, "auto", readiness.WithAPI(readiness.Docker)))
		})
	}
}

package readiness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/node"
)

// Option changes how to wait. A bad one fails at once, with [ReasonInvalidOption].
type Option func(*options) error

type options struct {
	api                    API
	networkReady           bool
	stableFor              time.Duration
	minBackoff, maxBackoff time.Duration
	attemptTimeout         time.Duration // 0 to start at firstAttemptTimeout and double
	failFast               bool
	grace                  time.Duration
	progress               func(Status)
	tls                    *dial.TLS

	dialer       dial.Func
	exec         node.ExecFunc
	execNode     string
	dockerClient DockerClient
}

const (
	firstAttemptTimeout = 2 * time.Second
	lastAttemptTimeout  = 30 * time.Second
	checkTimeout        = 10 * time.Second
)

func newOptions(opts []Option) (options, error) {
	o := options{minBackoff: time.Millisecond, maxBackoff: 250 * time.Millisecond, failFast: true, grace: 5 * time.Second}
	for _, opt := range opts {
		if opt == nil {
			return o, errors.New("an option is nil")
		}
		if err := opt(&o); err != nil {
			return o, err
		}
	}
	if o.networkReady {
		if o.api != "" && o.api != CRI {
			return o, fmt.Errorf("only CRI reports NetworkReady, and the API is %s", o.api)
		}
		o.api = CRI
	}
	if o.dialer != nil && o.exec != nil || o.dockerClient != nil && (o.dialer != nil || o.exec != nil) {
		return o, errors.New("WithDialer, WithExec and WithDockerClient exclude one another")
	}
	return o, nil
}

// WithAPI chooses the question to ask. By default it is detected from the server's answers.
// Before kubeadm, choose [CRI], so that Docker never stands in.
func WithAPI(api API) Option {
	return func(o *options) error {
		o.api = api
		return require(api == CRI || api == Containerd || api == Docker, fmt.Sprintf("the API %q is not cri, containerd or docker", api))
	}
}

// WithNetworkReady also needs CRI's NetworkReady, and implies [CRI]. Before kubeadm init it is normally false.
func WithNetworkReady() Option {
	return func(o *options) error {
		o.networkReady = true
		return nil
	}
}

// WithStableFor needs the runtime to be ready for d without a break. A restart between two probes
// is a break too. The default is 0.
func WithStableFor(d time.Duration) Option {
	return func(o *options) error {
		o.stableFor = d
		return require(d >= 0, "the time to be stable for is negative")
	}
}

// WithBackoff sets the sleep between attempts, which grows with jitter from initial to limit and starts again
// when the state changes. The default is 1 ms to 250 ms. On Linux, a change to the socket ends a sleep.
func WithBackoff(initial, limit time.Duration) Option {
	return func(o *options) error {
		o.minBackoff, o.maxBackoff = initial, limit
		return require(initial > 0 && limit >= initial, "the backoff must be positive, with a maximum no less than its start")
	}
}

// WithAttemptTimeout fixes how long one attempt may take. The default is 2 s, doubling after each timeout to 30 s.
func WithAttemptTimeout(d time.Duration) Option {
	return func(o *options) error {
		o.attemptTimeout = d
		return require(d > 0, "the attempt timeout is not positive")
	}
}

// WithFailFast gives up when one reason that needs a person has held for grace. The default is 5 s,
// since provisioners do rewrite a config and restart.
func WithFailFast(grace time.Duration) Option {
	return func(o *options) error {
		o.failFast, o.grace = true, grace
		return require(grace >= 0, "the fail-fast grace period is negative")
	}
}

// WithoutFailFast waits until the context ends, whatever the reason.
func WithoutFailFast() Option {
	return func(o *options) error {
		o.failFast = false
		return nil
	}
}

// WithProgress calls report when an endpoint's state changes, the change to ready included.
// The calls come one at a time, and the wait stands still during each.
func WithProgress(report func(Status)) Option {
	return func(o *options) error {
		o.progress = report
		return nil
	}
}

// WithTLSFiles secures a TCP endpoint with PEM files, in place of Docker's TLS variables. They are read
// again on every attempt. An empty ca means the system's roots; cert and key may both be empty.
func WithTLSFiles(ca, cert, key string) Option {
	return func(o *options) error {
		o.tls = cmp.Or(o.tls, &dial.TLS{})
		o.tls.CA, o.tls.Cert, o.tls.Key = ca, cert, key
		return cmp.Or(
			require((cert == "") == (key == ""), "a TLS certificate and its key go together"),
			require(ca != "" || cert != "", "no TLS file is named"))
	}
}

// WithTLSConfig secures a TCP endpoint with config, in place of Docker's TLS variables.
// Files from [WithTLSFiles] replace its roots and certificates.
func WithTLSConfig(config *tls.Config) Option {
	return func(o *options) error {
		o.tls = cmp.Or(o.tls, &dial.TLS{})
		o.tls.Config = config
		return require(config != nil, "the TLS config is nil")
	}
}

// WithDialer connects through the caller's transport, such as (*ssh.Client).DialContext. The endpoint is
// a socket or port on the far side, or "auto" for that side's well-known sockets. The caller's
// environment and files play no part.
//
// If dial ignores its context, the wait still ends on time, with at most one call outstanding for each endpoint.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(o *options) error {
		o.dialer = dial
		return require(dial != nil, "the dialer is nil")
	}
}

// WithExec asks through the crictl, ctr or docker on the node called name. run runs one command there,
// with no stdin, and returns an error if it fails. The endpoint is as for [WithDialer], and so is the
// promise about contexts.
//
// The caller must know that the node takes commands: one that comes while systemd is still booting
// can break a node's cgroups. A container:// endpoint sees to that by itself.
func WithExec(name string, run func(ctx context.Context, argv []string, stdout, stderr io.Writer) error) Option {
	return func(o *options) error {
		o.execNode, o.exec = name, run
		return require(run != nil && name != "", "WithExec needs a node's name and a function")
	}
}

// DockerClient is the part of a Docker client that is used. The clients from
// github.com/moby/moby/client and github.com/docker/docker/client both have it.
type DockerClient interface {
	Dialer() func(context.Context) (net.Conn, error)
}

// WithDockerClient chooses the engine. The endpoint is container://NAME on it, or "auto" for the
// engine itself. By default the engine is found as the docker CLI finds it.
func WithDockerClient(client DockerClient) Option {
	return func(o *options) error {
		o.dockerClient = client
		value := reflect.ValueOf(client)
		return require(client != nil && (value.Kind() != reflect.Pointer || !value.IsNil()), "the Docker client is nil")
	}
}

func require(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

package readiness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// Option changes how to wait. A bad one fails at once, with [ReasonInvalidOption].
type Option func(*options) error

type options struct {
	config   call.Config
	progress func(Status)
	logger   *slog.Logger
}

// WithAPI chooses the API to probe. By default it is detected from the server's answers.
// Before kubeadm, choose [CRI], so that Docker never stands in.
func WithAPI(api API) Option {
	return func(o *options) error {
		o.config.Target.API = string(api)
		return require(api != "", "the API is empty")
	}
}

// WithNetworkReady also needs CRI's NetworkReady, and implies [CRI]. Before kubeadm init it is normally false.
func WithNetworkReady() Option {
	return func(o *options) error {
		o.config.Target.NetworkReady = true
		return nil
	}
}

// WithTestPod makes the runtime ready only once it has started a pod sandbox on the host's network, run a container of the
// sandbox's own image in it with a kubelet's default security settings, and removed both. It implies [CRI]. If the runtime does
// not name that image, the ready status says that no container was tried.
//
// It is the only option that changes anything on the node. It leaves the pulled sandbox image and the runtime's own empty
// parent cgroup, and on CRI-O a log directory.
//
// The start may take 4 minutes and the removal one, whatever the attempt timeout. The removal goes on for up to 10 s
// after the context has ended. A pass holds until the daemon restarts, stops being ready, or the connection to it is lost.
func WithTestPod() Option {
	return func(o *options) error {
		o.config.Target.TestPod = true
		return nil
	}
}

// WithKubeadmConfig waits for the runtime that kubeadm init or join will use with this config, and implies [CRI].
// The config is YAML or JSON of any kubeadm version, of at most 1 MiB. One for both commands is read for init.
//
// Its criSocket is the socket of "auto", and of a container:// or ssh:// endpoint that names none. Without criSocket,
// only the three sockets that kubeadm detects count, and two live ones give [ReasonSeveralRuntimes]. On this machine,
// the runtime has to answer within kubeadm's 2 s. [Preflight] takes the kubelet's settings from the config too.
// Nothing else of the config reaches an error, a status or a log.
//
// A socket in the endpoint, or [WithAPI], wins over the config. If it contradicts the config,
// the logger gets a warning with both values, and so does a ready [Status.Message].
func WithKubeadmConfig(config []byte) Option {
	parsed, err := kubeadm.Parse(config, "the kubeadm config", "")
	return func(o *options) error {
		o.config.Kubeadm = parsed
		o.config.Target.API = cmp.Or(o.config.Target.API, string(CRI))
		return err
	}
}

// WithStableFor needs the runtime to be seen ready for d without a break. A restart between two probes
// is a break too, and so is a freeze of 2 s. The default is 0, or 1 s where a wait has seen a daemon die.
func WithStableFor(d time.Duration) Option {
	return func(o *options) error {
		o.config.Target.StableFor = d
		return require(d >= 0, "the time to be stable for is negative")
	}
}

// WithBackoff sets the sleep between attempts, which grows with jitter from initial to limit and starts again
// when the state changes. A change to the socket ends a sleep, where that can be seen.
//
// The default is 1 ms to 250 ms, and adapts: it is shorter while containerd initializes, and longer for a
// watched runtime that is ready, and where each attempt runs commands on a node.
func WithBackoff(initial, limit time.Duration) Option {
	return func(o *options) error {
		o.config.Loop.Backoff = wait.Backoff{Initial: initial, Max: limit}
		return require(initial > 0 && limit >= initial, "the backoff must be positive, with a maximum no less than its start")
	}
}

// WithAttemptTimeout fixes how long one attempt may take, an ssh login included. The default is 2 s,
// doubling after each timeout to 30 s, with 20 s more for a login.
func WithAttemptTimeout(d time.Duration) Option {
	return func(o *options) error {
		o.config.AttemptTimeout = d
		return require(d > 0, "the attempt timeout is not positive")
	}
}

// WithFailFast gives up when one permanent reason has held for grace. By default a wait lasts until its
// deadline, since provisioners do rewrite a config and restart. The package's documentation has the exceptions.
func WithFailFast(grace time.Duration) Option {
	return func(o *options) error {
		o.config.Loop.FailFast = &grace
		return require(grace >= 0, "the fail-fast grace period is negative")
	}
}

// WithoutFailFast waits until the context ends, whatever the reason.
func WithoutFailFast() Option { return WithFailFast(wait.Never) }

// WithFailOnDeadService makes a systemd unit that has failed, is masked or is crash-looping the permanent
// reason [ReasonServiceFailed]. It suits sequential bootstrap, where nothing else is going to repair the unit.
// Without it, such a unit only improves the message. A unit that is not installed never counts.
func WithFailOnDeadService() Option {
	return func(o *options) error {
		o.config.FailOnDeadService = true
		return nil
	}
}

// WithLogFile names the file on the node that the daemon's output goes to, so that the error can quote why
// the daemon exited. A live daemon's file is found without it. It changes messages and hints, and ends no wait.
// It has no effect where no command can be run on the node, as over TCP to another machine.
func WithLogFile(path string) Option {
	return func(o *options) error {
		o.config.LogFile = path
		return require(strings.TrimSpace(path) != "", "the log file's path is empty")
	}
}

// WithoutDiagnosis starts no process to find out why a runtime is not ready. The error then has only what the
// socket and the runtime's answers show. It excludes [WithFailOnDeadService] and [WithLogFile], which need those processes.
func WithoutDiagnosis() Option {
	return func(o *options) error {
		o.config.NoDiagnosis = true
		return nil
	}
}

// WithLogger logs each change of state at the info level. For a logr.Logger, pass slog.New(logr.ToSlogHandler(log)).
func WithLogger(logger *slog.Logger) Option {
	return func(o *options) error {
		o.logger = logger
		return require(logger != nil, "the logger is nil")
	}
}

// WithProgress calls report when an endpoint's state changes, the change to ready included.
// The calls come in the caller's goroutine, none begins once the context has ended, and no new probe of the endpoint begins during one.
func WithProgress(report func(Status)) Option {
	return func(o *options) error {
		o.progress = report
		return nil
	}
}

// WithTLSFiles secures a TCP endpoint with PEM files, in place of Docker's TLS variables. They are read
// again for every connection. An empty ca means the system's roots; cert and key may both be empty.
func WithTLSFiles(ca, cert, key string) Option {
	return func(o *options) error {
		files := o.tls()
		files.CA, files.Cert, files.Key = ca, cert, key
		return require(ca+cert+key != "", "no TLS file is named")
	}
}

// WithTLSConfig secures a TCP endpoint with config, in place of Docker's TLS variables.
// Files from [WithTLSFiles] replace its roots and certificates.
func WithTLSConfig(config *tls.Config) Option {
	return func(o *options) error {
		o.tls().Config = config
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
		o.config.Target.Dialer = dial
		return require(dial != nil, "the dialer is nil")
	}
}

// WithExec probes through the crictl, ctr or docker on the node called name. run runs one command there,
// with no stdin, and returns an error if it fails. The endpoint is as for [WithDialer], and so is the
// promise about contexts, with one exception: a diagnosis or a preflight request that is slow to end
// does not hold back the next command, so run should be safe for concurrent use.
//
// These are the commands. Only those that start, stop and remove a test pod change anything.
//
//	sh -c SCRIPT runtimewait-survey ...    looks at the sockets, /etc/crictl.yaml and the Docker context
//	crictl ... info | version | pods       for CRI
//	ctr ... version | plugins ls           for containerd, and to say why it serves no CRI
//	[timeout N] docker ... version         for Docker
//	sh -c SCRIPT runtimewait-service ...   runs systemctl and journalctl and reads /proc, to say why a daemon is dead
//	sh -c SCRIPT runtimewait-files ...     reads files for [Preflight], runs kubelet --version and counts inotify instances
//	crictl ... runtime-config | ps         for [Preflight] too, as is docker info
//	sh -c SCRIPT runtimewait-pod ...       runs crictl runp and crictl create for [WithTestPod]
//	crictl ... start                       starts that pod's container
//	crictl ... inspectp | inspect          look at the pod, as inspecti and images do at its image if it fails
//	crictl ... stopp | stop | rmp          stop and remove it
//
// Each command is one line. The largest, the diagnosis, has about 16 KB. A minute of failing runs about 125 commands
// of 115 to 150 KB in all, and far less with [WithoutDiagnosis].
//
// The caller must know that the node takes commands: one that comes while systemd is still booting
// can break a node's cgroups. A container:// endpoint sees to that by itself.
func WithExec(name string, run func(ctx context.Context, argv []string, stdout, stderr io.Writer) error) Option {
	return func(o *options) error {
		o.config.Target.ExecNode = name
		o.config.Target.Exec = run
		return require(run != nil && name != "", "WithExec needs a node's name and a function")
	}
}

// DockerClient is the part of a Docker client that is used. The clients from
// github.com/moby/moby/client and github.com/docker/docker/client both have it.
type DockerClient interface {
	Dialer() func(context.Context) (net.Conn, error)
}

// WithDockerClient chooses the engine. The endpoint is container://NAME on it, or "auto" for the
// engine itself. By default it is the one in DOCKER_HOST, the Docker context or CONTAINER_HOST, or else
// the first well-known Docker or Podman socket that accepts.
func WithDockerClient(client DockerClient) Option {
	return func(o *options) error {
		o.config.Target.DockerClient = client
		return dial.CheckDockerClient(client)
	}
}

func (o *options) tls() *dial.TLS {
	if o.config.Target.TLS == nil {
		o.config.Target.TLS = &dial.TLS{}
	}
	return o.config.Target.TLS
}

func require(ok bool, otherwise string) error {
	if ok {
		return nil
	}
	return errors.New(otherwise)
}

package probe

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/criconn"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// grpcConnection is a connection to a CRI runtime or containerd.
type grpcConnection struct {
	config Config
	conn   *dial.Conn
	calls  *criconn.Conn
	client *cri.Client
	// criVersion is the one that the runtime has answered in, or "".
	criVersion string
	// answered is set once a runtime has answered. Until then a hang-up does not wake the loop, which would otherwise spin.
	answered atomic.Bool
}

func newGRPCConnection(config Config, conn *dial.Conn) (connection, error) {
	c := &grpcConnection{config: config, conn: conn}
	conn.OnEnd = func() {
		if c.answered.Load() {
			config.Wake()
		}
	}
	var err error
	c.calls, err = criconn.New(conn)
	c.client = (*cri.Client)(c.calls)
	return c, err
}

func (c *grpcConnection) probe(ctx context.Context) Result {
	defer closeIfReplaced(c.conn)()
	probe := c.probeCRI
	if c.config.API == runtimes.Containerd {
		probe = c.probeContainerd
	}
	result, err := probe(ctx)
	if answer := serverError(err); answer != nil && answer.Code == codes.Unimplemented {
		// Docker 29 answers so too, which the other trial will show.
		return Result{}.Failed(fault.UnknownGRPCServer, "a gRPC server answers here, but with neither CRI nor containerd's API: %s", text.Sanitize(answer.Message))
	}
	if err != nil {
		return unanswered(ctx, c.conn, dial.SpeaksHTTP2, err)
	}
	c.answered.Store(true)
	if result.session, result.instance = c, c.conn.Instance; c.calls.State().Proxied.Load() {
		result.blindSpot = "a proxy terminates gRPC"
	}
	return result
}

// probeCRI returns an error only if neither a CRI runtime nor containerd answered.
func (c *grpcConnection) probeCRI(ctx context.Context) (Result, error) {
	result, err := c.probeStatus(ctx)
	if serverError(err) == nil {
		return result, err
	}
	version, err := c.client.ContainerdVersion(ctx)
	if err != nil {
		return Result{}, err
	}
	plugins, err := c.client.ContainerdPlugins(ctx)
	if err != nil && serverError(err) == nil {
		return Result{}, err
	}
	result = judgePlugins(version, plugins)
	if err != nil {
		result.Fault.Message += ", which is disabled or has failed: its list of plugins gave " + text.Sanitize(err.Error())
	}
	// The two answers disagree if a proxy sent them to two runs of the daemon, so the first is checked again.
	if result.Fault.Kind == fault.OtherCRIVersion {
		if again, err := c.probeStatus(ctx); serverError(err) == nil {
			return again, err
		}
	}
	return result, nil
}

// probeStatus returns a server's error only if it does not implement CRI.
func (c *grpcConnection) probeStatus(ctx context.Context) (Result, error) {
	status, err := c.client.Status(ctx)
	switch answer := serverError(err); {
	case err == nil:
		c.criVersion = status.APIVersion
		return judgeStatus(ctx, c, status, c.config.NetworkReady)
	case answer == nil, answer.Code == codes.Unimplemented:
		return Result{}, err
	default:
		return judgeCRIError(answer.Message), nil
	}
}

func (c *grpcConnection) probeContainerd(ctx context.Context) (Result, error) {
	version, err := c.client.ContainerdVersion(ctx)
	switch answer := serverError(err); {
	case err == nil:
		return Result{API: runtimes.Containerd, Runtime: "containerd", Version: version}, nil
	case answer == nil:
		return Result{}, err
	case answer.Code != codes.Unimplemented:
		return Result{API: runtimes.Containerd}.Failed(fault.ServerError, "the runtime answered with an error: %s", text.Sanitize(answer.Message)), nil
	}
	return c.probeCRI(ctx) // to name what is there instead
}

// serverError returns nil unless err is a server's answer.
func serverError(err error) *cri.ServerError {
	var answer *cri.ServerError
	errors.As(err, &answer)
	return answer
}

func (c *grpcConnection) verboseStatus(ctx context.Context) (cri.Status, error) {
	return c.client.VerboseStatus(ctx)
}

func (c *grpcConnection) cgroupDriver(ctx context.Context) (string, error) {
	return c.client.CgroupDriver(ctx)
}

func (c *grpcConnection) callCRI(ctx context.Context, method string, request, response proto.Message) error {
	refusal, err := c.calls.Call(ctx, "/runtime."+c.criVersion+".RuntimeService/"+method, request, response)
	if refusal != nil {
		return &cri.ServerError{Code: refusal.Code(), Message: refusal.Message()}
	}
	return err
}

func (c *grpcConnection) listPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	var response runtimeapi.ListPodSandboxResponse
	filter := &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{podLabel: "true"}}
	err := c.callCRI(ctx, "ListPodSandbox", &runtimeapi.ListPodSandboxRequest{Filter: filter}, &response)
	return response.GetItems(), err
}

func (c *grpcConnection) runPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		// A bridge ends when it has been idle, as it would be during a slow pull.
		for ticks := time.Tick(10 * time.Second); ; {
			select {
			case <-ticks:
				_ = c.callCRI(ctx, "Version", &runtimeapi.VersionRequest{}, &runtimeapi.VersionResponse{}) // only the traffic counts
			case <-ctx.Done():
				return
			}
		}
	}()
	var response runtimeapi.RunPodSandboxResponse
	err := c.callCRI(ctx, "RunPodSandbox", &runtimeapi.RunPodSandboxRequest{Config: config}, &response)
	return response.GetPodSandboxId(), err
}

func (c *grpcConnection) removePod(ctx context.Context, id string) error {
	// Some runtimes remove only a stopped sandbox, and others remove one that they failed to stop.
	_ = c.callCRI(ctx, "StopPodSandbox", &runtimeapi.StopPodSandboxRequest{PodSandboxId: id}, &runtimeapi.StopPodSandboxResponse{})
	return c.callCRI(ctx, "RemovePodSandbox", &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id}, &runtimeapi.RemovePodSandboxResponse{})
}

func (c *grpcConnection) describe(ctx context.Context, facts *preflight.Runtime) error {
	if c.criVersion == "" {
		return errors.ErrUnsupported
	}
	return describeCRI(ctx, c, facts)
}

func (c *grpcConnection) broken() bool { return c.conn.Ended() || c.conn.Replaced() }

func (c *grpcConnection) close() { c.client.Close() }

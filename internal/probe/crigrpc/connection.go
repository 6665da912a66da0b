// Package crigrpc asks a CRI runtime or containerd over gRPC.
package crigrpc

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// connection is a [sockets.Connection] and a [criprobe.Client].
type connection struct {
	config *sockets.Config
	conn   *dial.Conn
	client *Client
	// criVersion is the one that the runtime has answered in, or "".
	criVersion string
	// answered is set once a runtime has answered. Until then a hang-up does not wake the loop, which would otherwise spin.
	answered atomic.Bool
}

// Open is the [sockets.Opener] for gRPC.
func Open(config *sockets.Config, _ string, conn *dial.Conn) (sockets.Connection, error) {
	c := &connection{config: config, conn: conn}
	// The daemon's death ends the loop's sleep.
	conn.OnEnd = func() {
		if c.answered.Load() {
			config.Wake()
		}
	}
	var err error
	c.client, err = NewClient(conn)
	return c, err
}

func (c *connection) Probe(ctx context.Context) probe.Result {
	// A hung daemon must not hide a new one that has taken over its socket.
	stopWatching := c.conn.CloseIfReplaced()
	defer stopWatching()
	ask := c.probeCRI
	if c.config.API == runtimes.Containerd {
		ask = c.probeContainerd
	}
	result, err := ask(ctx)
	if criprobe.IsUnimplemented(err) {
		// Docker 29 answers so too, which the trial over HTTP will show.
		words := text.Sanitize(criprobe.AsServerError(err).Message)
		return probe.Result{}.Failed(fault.UnknownGRPCServer, "a gRPC server answers here, but with neither CRI nor containerd's API: %s", words)
	}
	if err != nil {
		return c.unanswered(ctx, err)
	}
	c.answered.Store(true)
	result.Session = c // with that and no fault, the result is ready
	result.Instance = c.conn.Instance
	if c.client.proxied.Load() {
		result.BlindSpot = "a proxy terminates gRPC"
	}
	return result
}

// unanswered names the call that got no answer, if Status did get one.
func (c *connection) unanswered(ctx context.Context, err error) probe.Result {
	result := sockets.Unanswered(ctx, c.conn, dial.SpeaksHTTP2, err)
	var call *criprobe.CallError
	if result.Fault.Kind == fault.Silent && errors.As(err, &call) {
		return result.Failed(fault.Silent, "the runtime answered Status, but did not answer %s", call.Method)
	}
	return result
}

// probeCRI returns an error only if neither a CRI runtime nor containerd answered.
func (c *connection) probeCRI(ctx context.Context) (probe.Result, error) {
	result, err := c.probeStatus(ctx)
	if criprobe.IsUnimplemented(err) {
		return c.explainAbsentCRI(ctx)
	}
	return result, err
}

// probeStatus returns a server's error only if it does not implement CRI.
func (c *connection) probeStatus(ctx context.Context) (probe.Result, error) {
	began := time.Now()
	status, err := c.client.firstCalls(ctx)
	if err == nil {
		limit := c.config.KubeadmTimeout
		tooSlow := limit > 0 && time.Since(began) > limit // the calls go together, so this is the slowest one's time
		c.criVersion = status.APIVersion
		result, err := criprobe.JudgeStatus(ctx, c, status, c.config.NetworkReady)
		if err == nil && result.Fault == nil && tooSlow {
			result = result.Failed(fault.TooSlowForKubeadm, "%s answers, but not within the %s that kubeadm allows", result.Title(), limit)
		}
		return result, err
	}
	answer := criprobe.AsServerError(err)
	if answer == nil || answer.Code == codes.Unimplemented {
		return probe.Result{}, err
	}
	return criprobe.JudgeError(answer.Message), nil
}

// explainAbsentCRI asks containerd's own API why it serves no CRI.
func (c *connection) explainAbsentCRI(ctx context.Context) (probe.Result, error) {
	version, err := c.client.ContainerdVersion(ctx)
	if err != nil {
		return probe.Result{}, err
	}
	plugins, err := c.client.ContainerdPlugins(ctx)
	if err != nil && criprobe.AsServerError(err) == nil {
		return probe.Result{}, err
	}
	result := criprobe.JudgePlugins(version, plugins)
	if err != nil {
		result.Fault = result.Fault.WithMessage(result.Fault.Message + ", which is disabled or has failed: its list of plugins gave " + text.Sanitize(err.Error()))
	}
	// The plugin is there after all. A proxy may have sent the two requests to two runs of the daemon, so Status is asked again.
	if result.Fault.Kind == fault.OtherCRIVersion {
		again, err := c.probeStatus(ctx)
		if !criprobe.IsUnimplemented(err) {
			return again, err
		}
	}
	return result, nil
}

func (c *connection) probeContainerd(ctx context.Context) (probe.Result, error) {
	version, err := c.client.ContainerdVersion(ctx)
	switch answer := criprobe.AsServerError(err); {
	case err == nil:
		return probe.Result{API: runtimes.Containerd, Runtime: "containerd", Version: version}, nil
	case answer == nil:
		return probe.Result{}, err
	case answer.Code != codes.Unimplemented:
		return probe.Result{API: runtimes.Containerd}.Failed(fault.ServerError, "the runtime answered with an error: %s", text.Sanitize(answer.Message)), nil
	}
	return c.probeCRI(ctx) // to name what is there instead
}

func (c *connection) Broken() bool { return c.conn.Ended() || c.conn.Replaced() }

func (c *connection) Close() {
	c.answered.Store(false) // this end of the connection is no news
	c.client.Close()
}

package container

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
)

var errStopped = fault.Newf(fault.ContainerStarting, "the container has just stopped running")

// Start implements [node.Shell]. It fails unless the latest [Container.Enter] has succeeded.
func (c *Container) Start(ctx context.Context, argv []string) (node.Process, error) {
	id := c.entered.Load()
	if id == nil {
		return nil, errStopped
	}
	var created client.ExecCreateResult
	err := c.Engine.do(ctx, func(docker *client.Client) (err error) {
		created, err = docker.ExecCreate(ctx, *id, client.ExecCreateOptions{Cmd: argv, AttachStdin: true, AttachStdout: true, AttachStderr: true})
		return err
	})
	if err != nil {
		return nil, c.explainRefusal(ctx, err)
	}
	raw, err := c.Engine.attach(ctx, func(docker *client.Client) error {
		_, err := docker.ExecStart(ctx, created.ID, client.ExecStartOptions{})
		return err
	})
	if err != nil {
		return nil, c.explainRefusal(ctx, err)
	}
	p := &process{Writer: raw, engine: c.Engine, id: created.ID, stderr: text.Buffer{Limit: node.MaxStderr}}
	p.ReadCloser = demux(raw, &p.stderr)
	return p, nil
}

// explainRefusal tells a container that is stopping from an engine that is failing. Podman answers 500 for both.
func (c *Container) explainRefusal(ctx context.Context, refusal error) error {
	switch statusOf(refusal) {
	case http.StatusConflict, http.StatusNotFound:
		return errStopped
	case http.StatusInternalServerError:
		if strings.Contains(refusal.Error(), "container state improper") {
			return errStopped
		}
		found, _, err := c.inspect(ctx)
		if fault.Is(err, fault.ContainerAbsent) || err == nil && found.State.Status != "running" {
			return errStopped
		}
	}
	return refusal
}

// Disconnect implements [node.Shell].
func (c *Container) Disconnect() {
	c.Engine.Reset()
	if c.OnDisconnect != nil {
		c.OnDisconnect()
	}
}

// process is an exec. Closing it gives the command EOF, which is all that the API can do to end it.
type process struct {
	io.ReadCloser
	io.Writer
	engine *Engine
	id     string
	stderr text.Buffer
}

func (p *process) Wait(ctx context.Context) (int, string, error) {
	// The output can end a moment before the engine has the exit code.
	for ctx.Err() == nil {
		var state struct {
			Running  bool
			ExitCode *int // the client would take null for 0
		}
		_, err := p.engine.decode(ctx, &state, func(docker *client.Client) error {
			_, err := docker.ExecInspect(ctx, p.id, client.ExecInspectOptions{})
			return err
		})
		if err != nil {
			return 0, "", err
		}
		if !state.Running && state.ExitCode != nil {
			return *state.ExitCode, p.stderr.Lines(), nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return 0, "", fault.Newf(fault.Silent, "a command in the container did not answer in time")
}

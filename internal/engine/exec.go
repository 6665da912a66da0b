package engine

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Start implements [node.Shell]. It is for after [Container.Enter] has succeeded.
func (c *Container) Start(ctx context.Context, argv []string) (node.Process, error) {
	body, err := json.Marshal(struct {
		AttachStdin, AttachStdout, AttachStderr bool
		Cmd                                     []string
	}{true, true, true, argv})
	if err != nil {
		return nil, err
	}
	created, _, err := call[struct{ ID string }](ctx, c.Engine, http.MethodPost, c.run.path("/exec"), body)
	if hasStatus(err, http.StatusConflict) || hasStatus(err, http.StatusNotFound) {
		return nil, fault.Newf(fault.ContainerStarting, "the container has just stopped running")
	}
	if err != nil {
		return nil, err
	}
	p := &process{engine: c.Engine, path: "/exec/" + url.PathEscape(created.ID), stderr: text.Buffer{Limit: node.MaxStderr}}
	r, err := c.Engine.send(ctx, http.MethodPost, p.path+"/start", []byte("{}"), true)
	if err != nil {
		return nil, err
	}
	r.detach()
	stream := r.conn.Hijack()
	p.Reader, p.WriteCloser = &demux{frames: stream, stderr: &p.stderr}, stream
	return p, nil
}

// process is an exec. Closing it gives the command EOF, which is all that the API can do to end it.
type process struct {
	io.Reader
	io.WriteCloser
	engine Engine
	path   string
	stderr text.Buffer
}

func (p *process) Wait(ctx context.Context) (int, string, error) {
	// The output can end a moment before the engine has the exit code.
	for ctx.Err() == nil {
		state, _, err := call[struct {
			Running  bool
			ExitCode *int
		}](ctx, p.engine, http.MethodGet, p.path+"/json", nil)
		if err != nil {
			return 0, "", err
		}
		if !state.Running && state.ExitCode != nil {
			return *state.ExitCode, p.stderr.String(), nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return 0, "", fault.Newf(fault.Silent, "a command in the container did not answer in time")
}

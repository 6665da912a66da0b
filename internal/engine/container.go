package engine

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Container is a node on an engine.
type Container struct {
	Engine Engine
	Name   string
	// Wake, if set, is called when a boot that Enter reported has ended.
	Wake func()

	run inspection // the latest
	boot
}

// inspection is the part of a container's JSON that matters here.
type inspection struct {
	ID, Name, Path string
	Args           []string
	State          struct {
		Status, Error string
		ExitCode      int
		OOMKilled     bool
		StartedAt     time.Time
	}
	Config struct {
		Tty        bool
		StopSignal string
		Labels     map[string]string
	}
	HostConfig struct{ Tmpfs map[string]string }
}

func (i inspection) path(rest string) string { return "/containers/" + url.PathEscape(i.ID) + rest }

// Enter returns nil if commands may be run in the container now.
func (c *Container) Enter(ctx context.Context) error {
	found, header, err := call[inspection](ctx, c.Engine, http.MethodGet, "/containers/"+c.Name+"/json", nil)
	switch {
	case hasStatus(err, http.StatusNotFound), err == nil && found.ID != "" && !c.is(found):
		return fault.Newf(fault.ContainerAbsent, "there is no container named %s", c.Name)
	case err != nil:
		return err
	case found.ID == "":
		return notDocker()
	}
	if found.ID != c.run.ID || !found.State.StartedAt.Equal(c.run.State.StartedAt) {
		c.Close()
		c.boot = boot{}
	}
	c.run = found

	switch status := text.Quote(found.State.Status); status {
	case "running":
		// The engine's clock counts, since it stamps the start and the log.
		now, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return c.checkBoot(ctx, now)
	case "exited", "stopped", "dead":
		return c.explainExit(ctx)
	case "restarting":
		return fault.Newf(fault.ContainerStarting, "the container is restarting after exit code %d", found.State.ExitCode)
	default:
		if found.State.Error != "" {
			return fault.Newf(fault.ContainerExited, "the container could not start: %s", text.Quote(found.State.Error))
		}
		return fault.Newf(fault.ContainerStopped, "the container is %s, not running", status)
	}
}

// is guards against a name such as "db", which the engine also takes for the start of another container's ID.
func (c *Container) is(found inspection) bool {
	const shortID = 12
	return len(c.Name) >= shortID || strings.TrimPrefix(found.Name, "/") == c.Name || !strings.HasPrefix(found.ID, c.Name)
}

func (c *Container) explainExit(ctx context.Context) error {
	const lines = 5
	message := fmt.Sprintf("the container exited with code %d", c.run.State.ExitCode)
	if c.run.State.OOMKilled {
		message += ", out of memory"
	}
	if c.run.State.Error != "" {
		message += " (" + text.Quote(c.run.State.Error) + ")"
	}
	// The exit code stands even if the log cannot be had.
	if log, err := c.Engine.openLog(ctx, c.run, fmt.Sprint("tail=", 4*lines)); err == nil {
		defer log.Close()
		tail, _ := io.ReadAll(io.LimitReader(log, dial.MaxReply))
		if last := text.LastLines(string(tail), lines); last != "" {
			message += "; its log ends: " + last
		}
	}
	return fault.Newf(fault.ContainerExited, "%s", message)
}

func (e Engine) openLog(ctx context.Context, of inspection, query string) (io.ReadCloser, error) {
	r, err := e.send(ctx, http.MethodGet, of.path("/logs?stdout=1&stderr=1&"+query), nil, false)
	if err != nil {
		return nil, err
	}
	var log io.Reader = r.Body
	if !of.Config.Tty {
		log = &demux{frames: log}
	}
	return struct {
		io.Reader
		io.Closer
	}{log, r}, nil
}

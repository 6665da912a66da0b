package container

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Container is a node on an engine.
type Container struct {
	Engine *Engine
	Name   string
	// Wake, if set, is called when a boot that Enter reported has ended.
	Wake func()
	// OnDisconnect, if set, drops the connection that the engine is reached through.
	OnDisconnect func()

	boot *bootGate // of the latest start
	// ranID is the container that was last seen running, until another has its name.
	// lastSeen says how it was then, which outlives a container that is removed when it exits.
	ranID, lastSeen string
	// entered is the container's ID while commands may run in it.
	entered atomic.Pointer[string]
}

// inspection is the part of a container's JSON that is used.
type inspection struct {
	ID, Name, Path string
	Args           []string
	State          struct {
		Status, Error, StartedAt string
		Pid, ExitCode            int
		OOMKilled                bool
	}
	Config struct {
		Tty        bool
		StopSignal string
		Labels     map[string]string
	}
	HostConfig struct{ Tmpfs map[string]string }
}

// Run identifies one start of one container.
type Run struct{ ID, StartedAt string }

// Enter returns the container's present run if commands may be started in it now.
func (c *Container) Enter(ctx context.Context) (Run, error) {
	run, err := c.enter(ctx)
	if err != nil {
		c.entered.Store(nil)
		return Run{}, err
	}
	c.entered.Store(&run.ID)
	return run, nil
}

func (c *Container) enter(ctx context.Context) (Run, error) {
	found, engineTime, err := c.inspect(ctx)
	if fault.Is(err, fault.ContainerAbsent) && c.ranID != "" {
		return Run{}, fault.Newf(fault.ContainerRemoved, "%s; it has since been removed", c.lastSeen)
	}
	if err != nil {
		return Run{}, err
	}
	if c.ranID != found.ID {
		c.ranID = ""
	}
	run := Run{found.ID, found.State.StartedAt}
	if c.boot == nil || c.boot.run != run {
		c.stopFollowing()
		c.boot = newBootGate(c.Engine, run, found, c.Wake)
	}
	status := text.Sanitize(found.State.Status)
	switch status {
	case "running":
		c.ranID = found.ID
		c.lastSeen = "the container was running"
		return run, c.boot.check(ctx, engineTime)
	case "exited", "stopped", "dead":
		c.lastSeen = c.describeExit(ctx, found)
		return run, fault.Newf(fault.ContainerExited, "%s", c.lastSeen)
	case "removing":
		c.lastSeen = c.describeExit(ctx, found)
		if c.ranID == "" {
			return run, fault.Newf(fault.ContainerAbsent, "the container named %s is being removed", c.Name)
		}
		return run, fault.Newf(fault.ContainerRemoved, "%s; it is being removed", c.lastSeen)
	case "restarting":
		return run, fault.Newf(fault.ContainerStarting, "the container is restarting after exit code %d", found.State.ExitCode)
	default:
		if found.State.Error != "" {
			return run, fault.Newf(fault.ContainerExited, "the container could not start: %s", text.Sanitize(found.State.Error))
		}
		return run, fault.Newf(fault.ContainerStopped, "the container is %s, not running", status)
	}
}

// inspect also returns the time on the engine's clock, which stamps the container's start and its log.
func (c *Container) inspect(ctx context.Context) (found inspection, now time.Time, err error) {
	header, err := c.Engine.decode(ctx, &found, func(docker *client.Client) error {
		_, err := docker.ContainerInspect(ctx, c.Name, client.ContainerInspectOptions{})
		return err
	})
	switch {
	case hasStatus(err, http.StatusNotFound), err == nil && found.ID != "" && !c.is(found):
		return found, now, fault.Newf(fault.ContainerAbsent, "there is no container named %s", c.Name)
	case err != nil:
		return found, now, err
	case found.ID == "" || found.State.Status == "":
		return found, now, notDocker()
	}
	now, err = http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return found, now, nil
}

// is guards against a name such as "db", which the engine also takes for the start of another container's ID.
func (c *Container) is(found inspection) bool {
	const shortID = 12
	return len(c.Name) >= shortID || strings.TrimPrefix(found.Name, "/") == c.Name || !strings.HasPrefix(found.ID, c.Name)
}

func (c *Container) describeExit(ctx context.Context, found inspection) string {
	message := fmt.Sprintf("the container exited with code %d", found.State.ExitCode)
	if found.State.OOMKilled {
		message += ", out of memory"
	}
	if found.State.Error != "" {
		message += " (" + text.Sanitize(found.State.Error) + ")"
	}
	if last := c.lastLines(ctx, found); last != "" {
		message += "; its log ends: " + last
	}
	return message
}

// lastLines returns the end of a container's log, or "" if it cannot be read.
func (c *Container) lastLines(ctx context.Context, of inspection) string {
	const quoted, requested = 5, 20 // some may be blank
	log, err := c.Engine.openLog(ctx, of, client.ContainerLogsOptions{Tail: strconv.Itoa(requested)})
	if err != nil {
		return ""
	}
	defer log.Close()
	data, err := io.ReadAll(io.LimitReader(log, dial.MaxReply))
	tail := string(data)
	if err != nil || len(tail) == dial.MaxReply {
		tail = tail[:strings.LastIndexByte(tail, '\n')+1] // half a secret would not be recognized
	}
	return text.LastLines(tail, quoted)
}

// openLog returns stdout and stderr together. The stream ends with ctx.
func (e *Engine) openLog(ctx context.Context, of inspection, options client.ContainerLogsOptions) (io.ReadCloser, error) {
	options.ShowStdout = true
	options.ShowStderr = true
	log, err := e.stream(ctx, func(docker *client.Client) error {
		empty, err := docker.ContainerLogs(ctx, of.ID, options)
		if err != nil {
			return err
		}
		return empty.Close()
	})
	if err != nil || of.Config.Tty {
		return log, err
	}
	return demux(log, nil), nil
}

func (c *Container) stopFollowing() {
	if c.boot != nil {
		c.boot.stopFollowing()
	}
}

// Reset stops following the container's log, and closes the idle connection to the engine.
func (c *Container) Reset() {
	c.stopFollowing()
	c.Engine.Reset()
}

package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// Some nodes never print the end of their boot: they have no terminal or no log, or the runtime hangs it.
// They are entered once their log has been quiet this long, or they have run this long.
const (
	quietBoot   = 10 * time.Second
	longestBoot = 30 * time.Second
)

// boot keeps commands out of a node until systemd has arranged its cgroups: a process that
// joins before then can break the node's cgroup v2 hierarchy for good.
type boot struct {
	over         bool
	stopFollower context.CancelFunc // set once the node is known to run systemd
}

// Close stops following the container's log.
func (c *Container) Close() {
	if c.stopFollower != nil {
		c.stopFollower()
	}
}

func (c *Container) checkBoot(ctx context.Context, now time.Time) error {
	if !c.over {
		var err error
		if c.over, err = c.hasBooted(ctx, now); err != nil {
			return err
		}
	}
	if c.over {
		c.Close()
		return nil
	}
	if c.stopFollower == nil {
		c.follow(ctx)
	}
	return fault.Newf(fault.ContainerStarting, "systemd in the container is still booting")
}

func (c *Container) hasBooted(ctx context.Context, now time.Time) (bool, error) {
	started := c.run.State.StartedAt
	if now.Sub(started) >= longestBoot {
		return true, nil
	}
	if c.stopFollower == nil {
		if systemd, err := c.runsSystemd(ctx); err != nil || !systemd {
			return err == nil, err
		}
	}
	found, lastLine, err := c.Engine.scanLog(ctx, c.run, "timestamps=1")
	if refused := (statusError{}); err != nil && !errors.As(err, &refused) {
		return false, err // a refusal only means that the log driver cannot be read
	}
	return found || now.Sub(started) >= quietBoot && now.Sub(lastLine) >= quietBoot, nil
}

func (c *Container) runsSystemd(ctx context.Context) (bool, error) {
	startsInit := slices.ContainsFunc(append([]string{c.run.Path}, c.run.Args...), func(arg string) bool {
		return strings.Contains(arg, "sbin/init") || slices.ContainsFunc(strings.Fields(arg), func(word string) bool { return path.Base(word) == "systemd" })
	})
	if signal := c.run.Config.StopSignal; startsInit || c.run.Config.Labels["io.x-k8s.kind.role"] != "" ||
		strings.HasSuffix(signal, "RTMIN+3") || signal == "37" {
		return true, nil
	}
	// An entrypoint may start systemd without saying so. That takes a tmpfs on /run, and systemd in the image.
	if _, ok := c.run.HostConfig.Tmpfs["/run"]; !ok {
		return false, nil
	}
	r, err := c.Engine.send(ctx, http.MethodHead, c.run.path("/archive?path=/lib/systemd/systemd"), nil, false)
	if err == nil {
		r.Close()
	}
	if err != nil && ctx.Err() != nil {
		return false, err
	}
	return !hasStatus(err, http.StatusNotFound), nil
}

// follow wakes the wait when the boot ends. Nothing depends on it: each attempt reads the log too.
func (c *Container) follow(ctx context.Context) {
	ctx, c.stopFollower = context.WithCancel(context.WithoutCancel(ctx))
	if c.Wake == nil {
		return
	}
	go func(run inspection) {
		if found, _, _ := c.Engine.scanLog(ctx, run, "follow=1"); found {
			c.Wake()
		}
	}(c.run)
}

// scanLog looks for the end of the boot in the log of the container's latest start.
func (e Engine) scanLog(ctx context.Context, of inspection, query string) (found bool, lastLine time.Time, err error) {
	started := of.State.StartedAt
	log, err := e.openLog(ctx, of, fmt.Sprintf("%s&since=%d.%09d", query, started.Unix(), started.Nanosecond()))
	if err != nil {
		return false, lastLine, err
	}
	defer log.Close()
	for lines := bufio.NewReader(io.LimitReader(log, dial.MaxReply)); ; {
		line, err := lines.ReadString('\n')
		if endsBoot(line) {
			return true, lastLine, nil
		}
		stamp, _, _ := strings.Cut(line, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			lastLine = at
		}
		if ctx.Err() != nil {
			return false, lastLine, fault.Newf(fault.EngineUnreachable, "the engine did not send the container's log in time")
		}
		if err != nil {
			return false, lastLine, nil
		}
	}
}

// endsBoot matches the two lines that kind waits for. Colours may come between the words.
func endsBoot(line string) bool {
	_, target, _ := strings.Cut(line, "Reached target ")
	return strings.Contains(strings.ToLower(target), "multi-user") || strings.Contains(line, "detected cgroup v1")
}

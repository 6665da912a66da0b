package container

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/text"
)

// initSystem is how a kind of node shows that it has arranged its cgroups.
type initSystem struct {
	booting  string
	endsBoot func(line string) bool // nil if it need only be running
}

var (
	systemd = &initSystem{"systemd in the container is still booting", endsSystemdBoot}
	// k3d's entrypoint arranges the cgroups before anything prints.
	k3d   = &initSystem{"the k3d node is still booting", func(line string) bool { return line != "" }}
	k3s   = &initSystem{"k3s in the container is still booting", endsK3sBoot}
	k0s   = &initSystem{"k0s in the container is still booting", endsK0sBoot}
	plain = &initSystem{}
)

// endsSystemdBoot matches the two lines that kind waits for. Colors may come between the words.
func endsSystemdBoot(line string) bool {
	_, target, _ := strings.Cut(line, "Reached target ")
	return strings.Contains(strings.ToLower(target), "multi-user") || strings.Contains(line, "detected cgroup v1")
}

// endsK3sBoot matches k3s's first line, which follows its cgroup setup. A k3s that unpacks itself prints two before that.
func endsK3sBoot(line string) bool {
	return line != "" && !text.ContainsAny(line, "Acquiring lock file", "Preparing data dir")
}

// endsK0sBoot matches the first line after k0s's entrypoint script has arranged the cgroups. The script prints before that too.
func endsK0sBoot(line string) bool {
	if strings.Contains(line, ".sh: ") {
		return strings.Contains(line, ".sh: executing ")
	}
	return line != ""
}

func (g *bootGate) detectInit(ctx context.Context) (*initSystem, error) {
	config := g.container.Config
	command := g.container.Path + " " + strings.Join(g.container.Args, " ")
	stopsLikeSystemd := strings.HasSuffix(config.StopSignal, "RTMIN+3") || config.StopSignal == "37"
	switch {
	case path.Base(g.container.Path) == "sleep":
		return plain, nil // whatever the image is, sleep starts no init
	case config.Labels["k3d.role"] != "":
		return k3d, nil
	case hasWord(command, "systemd"), config.Labels["io.x-k8s.kind.role"] != "", stopsLikeSystemd:
		return systemd, nil
	case hasWord(command, "k3s") && hasWord(command, "server", "agent"):
		return k3s, nil
	case hasWord(command, "k0s") && hasWord(command, "controller", "worker"):
		return k0s, nil
	}
	// /sbin/init may be another init, as on Talos. An entrypoint may start systemd without saying so, which takes a tmpfs on /run.
	_, hasTmpfsOnRun := g.container.HostConfig.Tmpfs["/run"]
	if !hasTmpfsOnRun && !strings.Contains(command, "sbin/init") {
		return plain, nil
	}
	for _, binary := range []string{"/lib/systemd/systemd", "/usr/lib/systemd/systemd"} {
		err := g.engine.do(ctx, func(docker *client.Client) error {
			_, err := docker.ContainerStatPath(ctx, g.run.ID, client.ContainerStatPathOptions{Path: binary})
			return err
		})
		if err != nil && ctx.Err() != nil {
			return nil, err
		}
		if !hasStatus(err, http.StatusNotFound) {
			return systemd, nil
		}
	}
	return plain, nil
}

// hasBecomeSleep reports whether an entrypoint or a shell has replaced itself with sleep, and so will start no init.
func (g *bootGate) hasBecomeSleep(ctx context.Context) bool {
	// Listing the processes is costly, and Podman may do it inside the container.
	if !hasWord(strings.Join(g.container.Args, " "), "sleep") {
		return false
	}
	var top client.ContainerTopResult
	err := g.engine.do(ctx, func(docker *client.Client) (err error) {
		top, err = docker.ContainerTop(ctx, g.run.ID, client.ContainerTopOptions{})
		return err
	})
	pidColumn := slices.Index(top.Titles, "PID")
	if err != nil || pidColumn < 0 {
		return false
	}
	// Docker gives the host's PIDs, and Podman the container's. The last column is the command.
	return slices.ContainsFunc(top.Processes, func(row []string) bool {
		if len(row) <= pidColumn || row[pidColumn] != "1" && row[pidColumn] != strconv.Itoa(g.container.State.Pid) {
			return false
		}
		program, _, _ := strings.Cut(row[len(row)-1], " ")
		return path.Base(program) == "sleep"
	})
}

// hasWord reports whether a command line has one of the names, alone or at the end of a path. It may be behind tini or sh -c.
func hasWord(command string, names ...string) bool {
	return slices.ContainsFunc(strings.Fields(command), func(word string) bool { return slices.Contains(names, path.Base(word)) })
}

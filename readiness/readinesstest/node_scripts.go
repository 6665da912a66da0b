package readinesstest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/readiness"
)

// exitCode is a command's failure.
type exitCode int

func (c exitCode) Error() string { return "exit status " + strconv.Itoa(int(c)) }
func (c exitCode) ExitCode() int { return int(c) }

// exec does what the command would. It knows the library's scripts by their names, and does not read them.
func (n *Node) exec(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) error {
	n.mu.Lock()
	n.commands = append(n.commands, argv)
	run := n.run
	n.mu.Unlock()
	if time.Now().Before(run.bootedAt) {
		run.exit(errors.New("systemd: Failed to create control group: a command joined the container during the boot"))
	}
	if run.ctx.Err() != nil {
		return fmt.Errorf("container %s is not running", n.name)
	}
	isScript := len(argv) >= 4 && argv[0] == "sh"
	isOwnScript := isScript && strings.HasPrefix(argv[3], "runtimewait-")
	if n.answer != nil && !isOwnScript {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(run.ctx, cancel)()
		if answered, err := n.answer(ctx, slices.Clone(argv), stdin, stdout, stderr); answered || err != nil {
			return err
		}
	}
	if !isScript {
		return n.runTool(ctx, argv, "", stdout, stderr)
	}
	switch args := argv[4:]; argv[3] {
	case node.SurveyScript:
		fmt.Fprint(stdout, n.reportConfig(args[0]), n.reportSockets(args[1:]))
	case node.BridgeScript:
		n.bridge(args[2], args[3:], stdin, stdout)
	case node.FilesScript:
		n.readFiles(args[0], args[2:], stdout)
	case node.ServiceScript:
		fmt.Fprint(stdout, n.reportUnit(args[2:]))
	case node.PodScript:
		// The configs come before the command, and the first is its stdin.
		return n.runTool(ctx, args[slices.Index(args, "crictl"):], args[0], stdout, stderr)
	}
	return nil
}

func (n *Node) reportConfig(path string) string {
	if n.files[path] == "" {
		return ""
	}
	return fmt.Sprintf("%sconfig %x\n", node.Marker, n.files[path])
}

func (n *Node) reportSockets(paths []string) string {
	var states []string
	for _, path := range paths {
		_, err := os.Stat(n.runtime.path)
		if err == nil && path == n.socket {
			states = append(states, fmt.Sprint("open ", n.runtime.starts.Load()))
			break
		}
		states = append(states, "missing")
	}
	return node.Marker + strings.Join(states, "\t") + "\n"
}

func (n *Node) bridge(config string, paths []string, stdin io.Reader, stdout io.Writer) {
	// Dots come until the client has chosen the open socket.
	input, chosen := bufio.NewReader(stdin), make(chan bool, 1)
	go func() {
		line, err := input.ReadString('\n')
		for line == ".\n" {
			line, err = input.ReadString('\n')
		}
		chosen <- err == nil
	}()
	var socket net.Conn
	for try := 0; socket == nil; try++ {
		report := n.reportSockets(paths)
		isOpen := strings.Contains(report, "open")
		if isOpen {
			socket, _ = net.Dial("unix", n.runtime.path) // it may not listen yet
		}
		if socket != nil || !isOpen && try%100 == 0 {
			fmt.Fprint(stdout, n.reportConfig(config), report)
		}
		if socket != nil {
			break
		}
		select {
		case <-chosen:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
	defer socket.Close()
	if <-chosen {
		go func() {
			_, _ = io.Copy(socket, input) // either side's end is the command's
			socket.Close()
		}()
		_, _ = io.Copy(stdout, socket)
	}
}

const daemonPID = "100"

// healthyFiles are what the preflight checks read on a node before kubeadm.
func healthyFiles(api readiness.API) map[string]string {
	const mounts, program = "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n", "a program"
	daemon := map[readiness.API]string{readiness.Containerd: "containerd", readiness.CRI: "crio", readiness.Docker: "dockerd"}[api]
	return map[string]string{
		"/proc/" + daemonPID + "/status":    "Name:\t" + daemon + "\nNSpid:\t" + daemonPID + "\n",
		"/proc/" + daemonPID + "/environ":   "PATH=/usr/bin\x00",
		"/proc/" + daemonPID + "/mountinfo": mounts,
		"/proc/1/mountinfo":                 mounts,
		"/proc/self/mountinfo":              mounts,
		"/proc/cgroups":                     "memory\t0\t230\t1\n",
		"/proc/meminfo":                     "MemTotal: 8000000 kB\n",
		"/proc/slabinfo":                    "kernfs_node_cache 40000 40000 128 32 1\n",
		"/run/systemd/system/.keep":         "",
		"/sys/fs/cgroup/cgroup.controllers": "cpu memory pids\n",
		"/sys/fs/cgroup/cgroup.stat":        "nr_descendants 100\nnr_dying_descendants 1\n",
		"/usr/bin/runc":                     program,
		"/usr/bin/containerd-shim-runc-v2":  program,
	}
}

func (n *Node) readFiles(boundary string, requests []string, stdout io.Writer) {
	fmt.Fprintf(stdout, "\n%s\n", boundary)
	for request := range slices.Chunk(requests, 2) {
		fmt.Fprintf(stdout, "%s\n%s\n", n.readFile(request[0], request[1]), boundary)
	}
}

func (n *Node) readFile(op, path string) string {
	switch op {
	case "server":
		return daemonPID + "\n" + n.files["/proc/"+daemonPID+"/status"]
	case "version":
		return "missing\n" // so the kubelet's version is the one in /kind/version, if Files has that
	case "inotify":
		return "file\n" + path // as many instances as were asked for
	}
	// The daemon's root is the node's.
	if rest, found := strings.CutPrefix(path, "/proc/"+daemonPID+"/root"); found {
		path = rest
	}
	content, isFile := n.files[path]
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(n.files)) {
		if rest, isBelow := strings.CutPrefix(name, strings.TrimSuffix(path, "/")+"/"); isBelow {
			entry, _, _ := strings.Cut(rest, "/")
			entries = append(entries, entry+"\n")
		}
	}
	switch {
	case isFile && op == "read":
		return "file\n" + content
	case isFile:
		return fmt.Sprintf("file -rwxr-xr-x 1 0 0 %d\n", len(content))
	case entries != nil:
		return "directory\n" + strings.Join(slices.Compact(entries), "")
	}
	return "missing\n"
}

package checks

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// The limits on what is read from a node.
const (
	maxFile    = 4 << 20
	maxEntries = 256
	maxPath    = 4096
	maxLinks   = 40
)

var errOutOfReach = errors.New("the node's files are out of reach from here")

// node is the machine that the runtime runs on. Its paths are absolute, as they are there.
type node struct {
	Evidence
	// root is where the node's "/" is in Files: "" unless the daemon or the caller is in a container.
	root string
	// daemon is the runtime's directory in /proc, or "".
	daemon, daemonName string
	// unreachable, if set, is why no file can be trusted to be the node's.
	unreachable error
	// These find their answers once for all the checks.
	kubeletUnit    func() (kubeletUnit, error)
	kubeletVersion func() kubeletVersion
	kubelet        func() (kubelet, error)
}

func newNode(config Config, evidence Evidence) node {
	n := findNode(evidence.Files, evidence.Runtime.PID)
	n.Evidence = evidence
	n.kubeletUnit = sync.OnceValues(func() (kubeletUnit, error) { return readKubeletUnit(n) })
	n.kubeletVersion = sync.OnceValue(func() kubeletVersion { return findKubeletVersion(config, n) })
	n.kubelet = sync.OnceValues(func() (kubelet, error) { return readKubelet(n) })
	return n
}

// findNode decides from the daemon's process where in files the node's own files are.
func findNode(files fs.FS, pid int) node {
	if files == nil {
		return node{unreachable: errOutOfReach}
	}
	n := node{Evidence: Evidence{Files: files}}
	if pid == 0 {
		return n
	}
	daemon := fmt.Sprint("/proc/", pid)
	status, err := n.read(daemon + "/status")
	if err != nil {
		return node{unreachable: fmt.Errorf("the process that answers cannot be identified: %w", err)}
	}
	name := strings.Join(fieldsAfter(status, "Name:"), " ")
	if !runtimes.IsDaemon(name) {
		return node{unreachable: fmt.Errorf("%w: %q (PID %d) answers on the socket, and may forward to another machine", errOutOfReach, name, pid)}
	}
	n.daemon = daemon
	n.daemonName = name
	inOwnPIDNamespace := len(fieldsAfter(status, "NSpid:")) > 1
	if inOwnPIDNamespace {
		n.root = daemon + "/root"
	} else if n.isSeenFromAContainer() {
		n.root = "/proc/1/root"
	}
	return n
}

// isSeenFromAContainer is true in a container that shares the node's processes but has its own files, as a hostPID pod does.
func (n node) isSeenFromAContainer() bool {
	own, ownErr := readMounts(n, "/proc/self/mountinfo")
	nodes, nodesErr := readMounts(n, "/proc/1/mountinfo")
	return ownErr == nil && (nodesErr != nil || !sameNamespace(own, nodes))
}

// isWhereProgramsRun is false if the node is under another root, so that our programs and sockets are not its own.
func (n node) isWhereProgramsRun() bool { return n.unreachable == nil && n.root == "" }

// command returns a hint's command in parentheses, or "" if it would run on another machine than the node.
func (n node) command(argv ...string) string {
	if !n.isWhereProgramsRun() {
		return ""
	}
	return " (" + verdict.Run + text.ShellLine(argv...) + ")"
}

// daemonProcess returns the /proc directory of the process that answers on the socket.
func (n node) daemonProcess() (string, error) {
	if n.unreachable == nil && n.daemon == "" {
		return "", errors.New("the daemon's process was not found")
	}
	return n.daemon, n.unreachable
}

// mountingProcess returns the /proc directory of the process that makes containers' mounts.
func (n node) mountingProcess() (string, error) {
	daemon, err := n.daemonProcess()
	if err != nil || !strings.Contains(n.daemonName, "cri-dockerd") {
		return daemon, err
	}
	content, err := n.read("/var/run/docker.pid")
	pid, _ := strconv.Atoi(strings.TrimSpace(content))
	if err != nil || pid <= 0 {
		return "", errors.New("the dockerd behind cri-dockerd was not found in /var/run/docker.pid")
	}
	return fmt.Sprint(n.root, "/proc/", pid), nil
}

// locate returns name's path in n.Files.
func (n node) locate(name string) (string, error) {
	if n.unreachable != nil {
		return "", n.unreachable
	}
	if n.root == "" {
		return inFS("", name), nil
	}
	// An absolute link would otherwise lead out of the container.
	resolved, err := n.resolve(n.root, name)
	if err != nil {
		return "", err
	}
	return inFS(n.root, resolved), nil
}

func inFS(root, name string) string { return path.Join(".", root, path.Join("/", name)) }

// withRoot returns a view whose "/" is root. The /proc directories of daemonProcess and mountingProcess are in the view of "".
func (n node) withRoot(root string) node {
	n.root = root
	return n
}

// read returns a file unchanged: each parser accepts only the encodings that the owning program does.
func (n node) read(name string) (string, error) {
	located, err := n.locate(name)
	if err != nil {
		return "", err
	}
	file, err := n.Files.Open(located)
	if err != nil {
		return "", describe(name, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", errors.New(name + " is a directory")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFile>>20)
	}
	return string(data), describe(name, err)
}

// list returns the sorted names in a directory. A directory that does not exist has none.
func (n node) list(dir string) ([]string, error) {
	located, err := n.locate(dir)
	if err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(n.Files, located)
	if err != nil && !isAbsent(err) {
		return nil, describe(dir, err)
	}
	if len(entries) > maxEntries {
		return nil, fmt.Errorf("%s has more entries than the limit of %d", dir, maxEntries)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

func (n node) stat(name string) (fs.FileInfo, error) {
	located, err := n.locate(name)
	if err != nil {
		return nil, err
	}
	info, err := fs.Stat(n.Files, located)
	return info, describe(name, err)
}

// readLink does not follow n.root's links on the way, so it is for the links in /proc.
func (n node) readLink(name string) (string, error) {
	target, err := fs.ReadLink(n.Files, inFS(n.root, name))
	return target, describe(name, err)
}

func (n node) exists(name string) (bool, error) {
	_, err := n.stat(name)
	if isAbsent(err) {
		return false, nil
	}
	return err == nil, err
}

// resolve follows the symlinks in name as a process whose "/" is root would. A part that does not exist stays as it is.
func (n node) resolve(root, name string) (string, error) {
	resolved := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if next == resolved || next == "/" {
			resolved = next
			continue
		}
		info, err := fs.Lstat(n.Files, inFS(root, next))
		switch {
		case isAbsent(err):
			return path.Join(next, path.Join(rest...)), nil
		case err != nil:
			return "", describe(next, err)
		case info.Mode()&fs.ModeSymlink == 0:
			resolved = next
			continue
		}
		target, err := fs.ReadLink(n.Files, inFS(root, next))
		if err != nil {
			return "", describe(next, err)
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%s leads through more than %d symlinks", name, maxLinks)
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, nil
}

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// describe names a file by its path on the node.
func describe(name string, err error) error {
	if err == nil {
		return nil
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

const asRootHint = "run the check as root"

// unreadable is the finding for evidence that could not be read.
func unreadable(err error) Finding {
	finding := Finding{Result: Unknown, Message: err.Error()}
	switch {
	case errors.Is(err, errOutOfReach):
		finding.Hint = "run the check on the node, or reach it with container:// or ssh://"
	case errors.Is(err, fs.ErrPermission):
		finding.Hint = asRootHint
	}
	return finding
}

// fieldsAfter returns the other fields of the line that begins with key.
func fieldsAfter(table, key string) []string {
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == key {
			return fields[1:]
		}
	}
	return nil
}

package checks

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// optDir is where containerd's opt plugin keeps programs. The plugin adds its bin to PATH
// after the daemon has started, so /proc does not show it.
const optDir = "/opt/containerd"

// programSearch finds programs as a running containerd does.
// It opens and runs none, so one of the wrong version or architecture passes.
// Its findings never quote PATH, which is part of the daemon's environment.
type programSearch struct {
	// root has the daemon's own "/", which is not always the node's.
	root node
	node node
	// process is the daemon's directory in /proc.
	process string
	workDir string
	// path is searched for the OCI runtime. shimPath also has the daemon's working directory and that of its binary.
	path, shimPath []string
	// configName is where the user sets the default handler.
	configName string
}

func newProgramSearch(n node) (programSearch, error) {
	process, err := n.daemonProcess()
	if err != nil {
		return programSearch{}, err
	}
	if !strings.Contains(n.daemonName, "containerd") {
		return programSearch{}, fmt.Errorf("%q answers on the socket, so containerd's own process is not known", n.daemonName)
	}
	proc := n.withRoot("")
	workDir, workDirErr := proc.readLink(process + "/cwd")
	binary, binaryErr := proc.readLink(process + "/exe")
	environ, err := proc.read(process + "/environ")
	if err := cmp.Or(err, binaryErr, workDirErr); err != nil {
		return programSearch{}, err
	}
	_, fromPath, _ := strings.Cut("\x00"+environ, "\x00PATH=")
	list, _, _ := strings.Cut(fromPath, "\x00")
	dirs := strings.Split(list, ":")
	if len(dirs) > maxEntries {
		return programSearch{}, fmt.Errorf("containerd's PATH has more directories than the limit of %d", maxEntries)
	}
	dirs = slices.Insert(dirs, 0, optDir+"/bin")
	return programSearch{
		root: n.withRoot(process + "/root"), node: n, process: process, workDir: workDir,
		path: dirs, shimPath: slices.Concat([]string{workDir}, dirs, []string{path.Dir(binary)}),
		configName: "containerd's config.toml",
	}, nil
}

// find judges the first executable file of that name in dirs. where describes dirs to the user.
func (s programSearch) find(role, name string, dirs []string, where string) Finding {
	missing := fmt.Sprintf("%s %s is not %s", role, name, where)
	switch {
	case path.IsAbs(name):
		dirs = []string{"/"}
		missing = fmt.Sprintf("%s %s does not exist", role, name)
	case strings.Contains(name, "/"):
		return Finding{Result: Unknown, Message: fmt.Sprintf("%s %s is a relative path, which this check cannot follow", role, name)}
	}
	finding := Finding{Result: Fail, Message: missing, Hint: "install " + name + ", or correct the default handler in " + s.configName + " and restart it"}
	for _, dir := range dirs {
		if !path.IsAbs(dir) {
			continue
		}
		file := path.Join(dir, name)
		info, err := s.root.stat(file)
		switch {
		case isAbsent(err):
		case err != nil:
			return unreadable(err)
		case info.Mode() == 0: // an fs.FS need not report permissions
			return Finding{Result: Unknown, Message: fmt.Sprintf("%s %s exists, but its permissions are not known", role, file)}
		case !info.Mode().IsRegular():
			finding.Message = fmt.Sprintf("%s %s is not an executable file", role, file)
		case info.Mode()&0o111 == 0:
			finding.Message = fmt.Sprintf("%s %s is not an executable file", role, file)
			finding.Hint = "make it executable" + s.node.command("chmod", "+x", file) + ", or install it again"
		case info.Size() == 0:
			return Finding{Result: Fail, Message: fmt.Sprintf("%s %s is an empty file", role, file), Hint: "install " + name + " again"}
		default:
			return Finding{Result: Pass, Message: role + " is " + file}
		}
	}
	if path.IsAbs(name) {
		return finding
	}
	if err := s.checkPathIsComplete(); err != nil {
		return unreadable(fmt.Errorf("%s, but it may be found elsewhere: %w", finding.Message, err))
	}
	return finding
}

// configFlag matches containerd's -c or --config and its value in /proc/PID/cmdline.
var configFlag = text.Pattern(`\x00--?c(?:onfig)?[=\x00]([^\x00]*)`)

// checkPathIsComplete returns an error if the daemon may search a directory that s.path lacks.
// The files that config.toml imports are not read.
func (s programSearch) checkPathIsComplete() error {
	if slices.ContainsFunc(s.path, func(dir string) bool { return !path.IsAbs(dir) }) {
		return errors.New("containerd's PATH is unset or has a relative directory")
	}
	cmdline, err := s.node.withRoot("").read(s.process + "/cmdline")
	if err != nil {
		return err
	}
	file := "/etc/containerd/config.toml"
	for _, match := range configFlag().FindAllStringSubmatch(cmdline, -1) {
		file = match[1]
	}
	if !path.IsAbs(file) {
		file = path.Join(s.workDir, file)
	}
	config, err := s.root.read(file)
	if err != nil && !isAbsent(err) {
		return err
	}
	// Verbose Status shows neither the opt plugin's path nor the shims' environment.
	hasOptTable := strings.Contains(config, "internal.v1.opt") || strings.Contains(config, "plugins.opt")
	if hasOptTable && !strings.Contains(config, optDir) || strings.Contains(config, "PATH=") {
		return errors.New(file + " may change containerd's PATH")
	}
	return nil
}

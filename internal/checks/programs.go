package checks

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// optDir is where containerd's opt plugin keeps programs. The plugin adds its bin to PATH
// after the daemon has started, so /proc does not show it.
const optDir = "/opt/containerd"

// programSearch finds programs as a running containerd does.
// Its findings never quote PATH, which is part of the daemon's environment.
type programSearch struct {
	// root has the daemon's own "/", which is not always the node's.
	root node
	node node
	// process is the daemon's directory in /proc.
	process string
	path    []string
	// workDir and binaryDir are also searched for a shim. shimDirsErr is why they are not known.
	workDir, binaryDir string
	shimDirsErr        error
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
	if err != nil {
		return programSearch{}, err
	}
	dirs := strings.Split(lookupEnv(environ, "PATH"), ":")
	if len(dirs) > maxEntries {
		return programSearch{}, fmt.Errorf("containerd's PATH has more directories than the limit of %d", maxEntries)
	}
	return programSearch{
		root: n.withRoot(process + "/root"), node: n, process: process,
		path:    slices.Concat([]string{optDir + "/bin"}, dirs),
		workDir: workDir, binaryDir: path.Dir(binary), shimDirsErr: cmp.Or(binaryErr, workDirErr),
		configName: "containerd's config.toml",
	}, nil
}

func lookupEnv(environ, name string) string {
	for variable := range strings.SplitSeq(environ, "\x00") {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (s programSearch) findShim(name string) Finding {
	dirs := slices.Concat([]string{s.workDir}, s.path, []string{s.binaryDir})
	finding := s.find("the shim", name, dirs, "in containerd's PATH or beside its binary")
	if finding.Result == Fail && s.shimDirsErr != nil && !path.IsAbs(name) {
		return unreadable(s.shimDirsErr)
	}
	return finding
}

func (s programSearch) findOCIRuntime(name string) Finding {
	return s.find("the OCI runtime", name, s.path, "in containerd's PATH")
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

// checkPathIsComplete returns an error if the daemon may search a directory that s.path lacks.
func (s programSearch) checkPathIsComplete() error {
	if slices.ContainsFunc(s.path, func(dir string) bool { return !path.IsAbs(dir) }) {
		return errors.New("containerd's PATH is unset or has a relative directory")
	}
	cmdline, err := s.node.withRoot("").read(s.process + "/cmdline")
	if err != nil {
		return err
	}
	file := containerdConfigFile(strings.Split(cmdline, "\x00"))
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

func containerdConfigFile(args []string) string {
	file := "/etc/containerd/config.toml"
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !slices.Contains([]string{"-c", "--c", "-config", "--config"}, name) {
			continue
		}
		file = value
		if !joined && i+1 < len(args) {
			file = args[i+1]
		}
	}
	return file
}

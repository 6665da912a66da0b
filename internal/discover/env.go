package discover

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// Env is the environment in which a command starts.
type Env struct {
	// Root goes before every system path. It is "" outside tests.
	Root string
	// variables are NAME=VALUE, and the last for a name counts.
	variables []string
	// dir is the working directory, or "" for this process's.
	dir string
}

// ProcessEnv copies this process's variables, so that a caller who sets one for its next call does not redirect this one.
func ProcessEnv(root string) Env { return Env{Root: root, variables: os.Environ()} }

// Getenv is [os.Getenv] in this environment.
func (e Env) Getenv(name string) string {
	for _, variable := range slices.Backward(e.variables) {
		key, value, _ := strings.Cut(variable, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// get also drops the quotes and the CR that an env file can leave.
func (e Env) get(name string) string { return endpoint.Trim(e.Getenv(name)) }

// with returns a copy in which a variable has a value. "" unsets it.
func (e Env) with(name, value string) Env {
	e.variables = append(slices.Clip(e.variables), name+"="+value)
	return e
}

// emptied returns a copy with no variables.
func (e Env) emptied() Env { return Env{Root: e.Root, dir: e.dir} }

// path returns the file that a name means in the working directory.
func (e Env) path(name string) string {
	if e.dir == "" || name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.dir, name)
}

// home is the docker CLI's: without HOME, as in a systemd unit or cloud-init, it is the one in /etc/passwd.
func (e Env) home() string {
	variable := "HOME"
	if runtime.GOOS == "windows" {
		variable = "USERPROFILE"
	}
	if home := e.Getenv(variable); home != "" {
		return home
	}
	if current, err := user.Current(); err == nil {
		return e.Root + current.HomeDir
	}
	return ""
}

// lookPath returns the file that a command's name runs, with its symlinks followed, or "" if it is not installed yet.
func (e Env) lookPath(name string) string {
	candidates := []string{name}
	if filepath.Base(name) != name {
		candidates = []string{e.path(name)}
	} else if search := e.Getenv("PATH"); search != "" {
		candidates = nil
		for _, dir := range filepath.SplitList(search) {
			candidates = append(candidates, e.path(filepath.Join(dir, name)))
		}
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil {
			target, _ := filepath.EvalSymlinks(found) // LookPath has just followed it
			return target
		}
	}
	return ""
}

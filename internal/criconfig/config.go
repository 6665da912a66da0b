// Package criconfig reads the runtime's configuration from verbose CRI Status.
package criconfig

import (
	"encoding/json"
	"errors"
	"strings"
)

// Config is the part of the configuration that is used. The rest can hold passwords.
// JSON keys match in any case, as they do in containerd 2's own decoding.
type Config struct {
	SystemdCgroup bool
	SandboxImage  string // containerd 2 does not report it
	Containerd    *Containerd
	CRIO          CRIO
	CNI           struct {
		ConfDir, BinDir     string
		BinDirs             []string
		UseInternalLoopback bool
	}
}

// CRIO is what CRI-O reports from 1.33.
type CRIO struct {
	CgroupManagerName string
	DefaultRuntime    string
	// Runtimes are the handlers. CRI-O fills in their paths when it starts.
	Runtimes map[string]struct{ RuntimePath, MonitorPath string }
}

// Containerd has containerd's runtime handlers.
type Containerd struct {
	DefaultRuntimeName string
	DefaultRuntime     Handler // containerd 1.2 has this and no name
	Runtimes           map[string]Handler
}

// Handler is one of containerd's runtime handlers, such as "runc".
type Handler struct {
	RuntimeType, RuntimePath string
	Sandboxer, SandboxMode   string // the latter is containerd 1.7's name
	Options                  *struct {
		SystemdCgroup bool
		BinaryName    string
	}
}

// LegacyRuntime is the runtime type that containerd 2 removed.
const LegacyRuntime = "io.containerd.runtime.v1.linux"

// Parse takes the info of verbose Status. Its error quotes nothing.
func Parse(info map[string]string) (Config, error) {
	var config Config
	if info["config"] != "" && json.Unmarshal([]byte(info["config"]), &config) != nil {
		return config, errors.New("the config in verbose Status is not of a known shape")
	}
	return config, nil
}

// DefaultHandler returns the one that runs a pod with no runtime class.
func (c *Containerd) DefaultHandler() Handler {
	if c.DefaultRuntimeName == "" {
		return c.DefaultRuntime
	}
	return c.Runtimes[c.DefaultRuntimeName]
}

// IsRunc reports whether the handler's shim is one of runc's.
func (h Handler) IsRunc() bool { return strings.HasPrefix(h.RuntimeType, "io.containerd.runc.") }

// UsesSystemd reports whether the configuration shows the systemd cgroup driver.
func (c Config) UsesSystemd() bool {
	if c.Containerd == nil {
		return c.CRIO.CgroupManagerName == "systemd"
	}
	handler := c.Containerd.DefaultHandler()
	if handler.Options == nil {
		return handler.RuntimeType == LegacyRuntime && c.SystemdCgroup
	}
	return handler.Options.SystemdCgroup
}

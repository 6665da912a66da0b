package checks

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/runtimewait/runtimewait/internal/criconfig"
)

func checkOCIRuntime(_ Config, runtime facts, n node) Finding {
	if runtime.Err != nil {
		return unreadable(runtime.notReported("its default handler"))
	}
	if !runtime.isCRI() {
		return notProbedOverCRI(runtime, "its default handler")
	}
	config, err := criconfig.Parse(runtime.Info)
	if err != nil {
		return unreadable(err)
	}
	if config.CRIO.DefaultRuntime != "" {
		return checkCRIOHandler(config.CRIO, n)
	}
	name, chosen, found := defaultHandler(config.Containerd)
	switch {
	case !found:
		return Finding{Result: Unknown, Message: runtime.title() + " does not name a default handler in verbose Status"}
	case chosen.RuntimeType == "":
		return Finding{
			Result: Fail, Message: fmt.Sprintf("the default handler %q has no runtime_type", name),
			Hint: fmt.Sprintf(`set runtime_type = "io.containerd.runc.v2" in the runtimes.%s table of containerd's config.toml and restart it`, name),
		}
	case !startsShim(chosen):
		return Finding{Result: Unknown, Message: fmt.Sprintf("%s does not report which programs the default handler %q runs", runtime.title(), name)}
	}
	shim, valid := shimOf(chosen)
	if !valid {
		return Finding{
			Result: Fail, Message: fmt.Sprintf("the runtime_type or runtime_path of the default handler %q is neither a name such as io.containerd.runc.v2 nor an absolute path", name),
			Hint: "correct it in containerd's config.toml and restart it",
		}
	}
	search, err := newProgramSearch(n)
	if err != nil {
		return unreadable(err)
	}
	findings := []Finding{search.findShim(shim)}
	release, _ := parseVersion(runtime.Version)
	if chosen.RuntimePath != "" && release == (version{1, 6}) {
		findings = append(findings, findSandboxShim(chosen, search))
	}
	// Any other shim has its own way to find a runtime, or needs none.
	if chosen.IsRunc() && strings.HasPrefix(path.Base(shim), "containerd-shim-runc-") {
		findings = append(findings, findRunc(runtime, chosen, search))
	}
	return worst(findings...)
}

// checkCRIOHandler needs no search, since CRI-O reports the paths that it found when it started.
func checkCRIOHandler(config criconfig.CRIO, n node) Finding {
	handler := config.Runtimes[config.DefaultRuntime]
	if !path.IsAbs(handler.RuntimePath) {
		return Finding{Result: Unknown, Message: fmt.Sprintf("CRI-O reports no absolute runtime_path for its default handler %q", config.DefaultRuntime)}
	}
	process, err := n.daemonProcess()
	if err != nil {
		return unreadable(err)
	}
	search := programSearch{root: n.withRoot(process + "/root"), node: n, configName: "CRI-O's config"}
	findings := []Finding{search.findOCIRuntime(handler.RuntimePath)}
	if path.IsAbs(handler.MonitorPath) {
		findings = append(findings, search.find("the monitor", handler.MonitorPath, nil, ""))
	}
	return worst(findings...)
}

// findSandboxShim is for containerd 1.6. Release 1.6.20 starts a sandbox with the shim of
// runtime_type even if runtime_path is set; other patch releases may not.
func findSandboxShim(chosen criconfig.Handler, search programSearch) Finding {
	shim, _ := shimOf(criconfig.Handler{RuntimeType: chosen.RuntimeType})
	finding := search.findShim(cmp.Or(shim, chosen.RuntimeType))
	if finding.Result == Fail {
		finding.Result = Unknown
	}
	finding.Message = "containerd 1.6 may ignore runtime_path for a sandbox, and then " + finding.Message
	return finding
}

func findRunc(runtime facts, chosen criconfig.Handler, search programSearch) Finding {
	if runtime.hidesHandlerOptions() {
		return Finding{Result: Unknown, Message: runtime.title() + " does not show its handler's options, which name the OCI runtime"}
	}
	name := "runc"
	if chosen.Options != nil {
		name = cmp.Or(chosen.Options.BinaryName, name)
	}
	return search.findOCIRuntime(name)
}

func defaultHandler(c *criconfig.Containerd) (name string, h criconfig.Handler, found bool) {
	if c == nil {
		return "", h, false
	}
	h, found = c.Runtimes[c.DefaultRuntimeName]
	return c.DefaultRuntimeName, h, found
}

// startsShim is false for the legacy runtime, whose programs are set outside the CRI config, and for an external sandboxer.
func startsShim(h criconfig.Handler) bool {
	sandboxer := cmp.Or(h.Sandboxer, h.SandboxMode, "podsandbox")
	return h.RuntimeType != criconfig.LegacyRuntime && (sandboxer == "podsandbox" || sandboxer == "shim")
}

// shimOf returns the shim's absolute path, or the file name that containerd searches for.
func shimOf(h criconfig.Handler) (program string, valid bool) {
	name := cmp.Or(h.RuntimePath, h.RuntimeType)
	if path.IsAbs(name) {
		return name, true
	}
	parts := strings.Split(name, ".")
	if len(parts) < 2 || strings.Contains(name, "/") {
		return "", false
	}
	return "containerd-shim-" + strings.Join(parts[len(parts)-2:], "-"), true
}

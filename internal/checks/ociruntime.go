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
	containerd := cmp.Or(config.Containerd, &criconfig.Containerd{})
	name := containerd.DefaultRuntimeName
	chosen, found := containerd.Runtimes[name]
	release, _ := parseVersion(runtime.Version)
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
	case chosen.RuntimePath != "" && release == (version{1, 6}): // 1.6.20 does ignore it
		return Finding{Result: Unknown, Message: "containerd 1.6 may ignore runtime_path for a sandbox, so its shim is not known"}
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
	findings := []Finding{search.find("the shim", shim, search.shimPath, "in containerd's PATH or beside its binary")}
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
	findings := []Finding{search.find("the OCI runtime", handler.RuntimePath, nil, "")}
	if path.IsAbs(handler.MonitorPath) {
		findings = append(findings, search.find("the monitor", handler.MonitorPath, nil, ""))
	}
	return worst(findings...)
}

func findRunc(runtime facts, chosen criconfig.Handler, search programSearch) Finding {
	if runtime.hidesHandlerOptions() {
		return Finding{Result: Unknown, Message: runtime.title() + " does not show its handler's options, which name the OCI runtime"}
	}
	name := "runc"
	if chosen.Options != nil {
		name = cmp.Or(chosen.Options.BinaryName, name)
	}
	return search.find("the OCI runtime", name, search.path, "in containerd's PATH")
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

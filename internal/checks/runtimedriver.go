package checks

import (
	"fmt"

	"github.com/runtimewait/runtimewait/internal/criconfig"
)

// legacySource is where containerd's legacy runtime has its driver.
const legacySource = "systemd_cgroup in verbose Status"

// runtimeDriver returns the cgroup driver with which the running daemon starts pods.
func runtimeDriver(runtime facts) (sourced, error) {
	if runtime.Err != nil {
		return sourced{}, runtime.notReported("its cgroup driver")
	}
	if runtime.CgroupDriver != "" && !runtime.isCRI() {
		return sourced{runtime.CgroupDriver, "Docker's info"}, nil
	}
	configured, err := driverInStatus(runtime)
	// If containerd's default handler has no options, RuntimeConfig answers from another handler or from a guess.
	// Pods still get the default handler's driver.
	misreported := err == nil && configured.value != runtime.CgroupDriver
	if runtime.CgroupDriver != "" && !misreported {
		return sourced{runtime.CgroupDriver, "CRI RuntimeConfig"}, nil
	}
	return configured, err
}

// driverInStatus returns the driver in the config that verbose Status shows.
func driverInStatus(runtime facts) (sourced, error) {
	config, err := criconfig.Parse(runtime.Info)
	switch {
	case err != nil:
		return sourced{}, err
	case config.CRIO.CgroupManagerName != "":
		return sourced{config.CRIO.CgroupManagerName, "cgroup_manager in verbose Status"}, nil
	case config.Containerd != nil:
		return containerdDriver(runtime, config)
	}
	return sourced{}, fmt.Errorf("%s does not report its cgroup driver over this API", runtime.title())
}

func containerdDriver(runtime facts, config criconfig.Config) (sourced, error) {
	used := cgroupfs
	if config.UsesSystemd() {
		used = systemd
	}
	name := config.Containerd.DefaultRuntimeName
	chosen := config.Containerd.DefaultHandler()
	switch {
	case chosen.RuntimeType == criconfig.LegacyRuntime && chosen.Options == nil:
		return sourced{used, legacySource}, nil
	case name == "" || runtime.hidesHandlerOptions():
		return sourced{}, fmt.Errorf("%s does not show its handler's options, which set the cgroup driver", runtime.title())
	case !chosen.IsRunc() && chosen.RuntimeType != criconfig.LegacyRuntime:
		return sourced{}, fmt.Errorf("the default handler %q is not of a runc type, so its cgroup driver is not known", name)
	}
	return sourced{used, fmt.Sprintf("runtimes.%s.options.SystemdCgroup in verbose Status", name)}, nil
}

// driverFix says how to change the runtime's driver.
func driverFix(runtime facts, from sourced, to string) string {
	switch {
	case from.value == "none": // rootless Docker without systemd, which no setting gives a driver
		return "use a daemon that manages cgroups, such as one that runs as root"
	case from.source == legacySource:
		return fmt.Sprintf("set systemd_cgroup = %t in the CRI table of containerd's config.toml and restart it", to == systemd)
	case runtime.Name == "containerd":
		fix := fmt.Sprintf("set SystemdCgroup = %t in the runc options of containerd's config.toml and restart it", to == systemd)
		release, _ := parseVersion(runtime.Version)
		if release.major == 1 && to == systemd {
			fix += " (the key is ignored unless the file has version = 2)"
		}
		return fix
	case runtime.Name == "docker":
		return fmt.Sprintf(`set "exec-opts": ["native.cgroupdriver=%s"] in Docker's daemon.json and restart it`, to)
	case runtime.Name == "cri-o", runtime.Name == "podman":
		return fmt.Sprintf("set cgroup_manager = %q in the runtime's config and restart it", to)
	}
	return "set the runtime's cgroup driver to " + to
}

package preflight

import (
	"fmt"

	"github.com/runtimewait/runtimewait/internal/criconfig"
)

// legacySource is where containerd's legacy runtime has its driver.
const legacySource = "systemd_cgroup in verbose Status"

// runtimeDriver returns the cgroup driver that the running daemon reports.
func runtimeDriver(runtime Runtime) (driver, error) {
	switch {
	case runtime.Err != nil:
		return driver{}, runtime.notReported("its cgroup driver")
	case runtime.CgroupDriver != "" && runtime.isCRI():
		return driver{runtime.CgroupDriver, "CRI RuntimeConfig"}, nil
	case runtime.CgroupDriver != "":
		return driver{runtime.CgroupDriver, "Docker's info"}, nil
	}
	config, err := criconfig.Parse(runtime.Info)
	switch {
	case err != nil:
		return driver{}, err
	case config.CRIO.CgroupManagerName != "":
		return driver{config.CRIO.CgroupManagerName, "cgroup_manager in verbose Status"}, nil
	case config.Containerd != nil:
		return containerdDriver(runtime, config)
	}
	return driver{}, fmt.Errorf("%s does not report its cgroup driver over this API", runtime.title())
}

func containerdDriver(runtime Runtime, config criconfig.Config) (driver, error) {
	used := cgroupfs
	if config.UsesSystemd() {
		used = systemd
	}
	name, chosen := config.Containerd.DefaultRuntimeName, config.Containerd.DefaultHandler()
	switch {
	case chosen.RuntimeType == criconfig.LegacyRuntime && chosen.Options == nil:
		return driver{used, legacySource}, nil
	case name == "" || runtime.hidesHandlerOptions():
		return driver{}, fmt.Errorf("%s does not show its handler's options, which set the cgroup driver", runtime.title())
	case !chosen.IsRunc() && chosen.RuntimeType != criconfig.LegacyRuntime:
		return driver{}, fmt.Errorf("the default handler %q is not of a runc type, so its cgroup driver is not known", name)
	}
	return driver{used, fmt.Sprintf("runtimes.%s.options.SystemdCgroup in verbose Status", name)}, nil
}

// driverFix says how to change the runtime's driver.
func driverFix(runtime Runtime, from driver, to string) string {
	switch {
	case from.source == legacySource:
		return fmt.Sprintf("set systemd_cgroup = %t in the CRI table of containerd's config.toml and restart it", to == systemd)
	case runtime.Name == "containerd":
		fix := fmt.Sprintf("set SystemdCgroup = %t in the runc options of containerd's config.toml and restart it", to == systemd)
		if release, _ := parseVersion(runtime.Version); release.major == 1 && to == systemd {
			fix += " (the key is ignored unless the file has version = 2)"
		}
		return fix
	case runtime.Name == "docker":
		return fmt.Sprintf(`set "exec-opts": ["native.cgroupdriver=%s"] in Docker's daemon.json and restart it`, to)
	}
	return fmt.Sprintf("set cgroup_manager = %q in the runtime's config and restart it", to)
}

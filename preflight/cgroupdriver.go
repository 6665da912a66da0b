package preflight

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	systemd  = "systemd"
	cgroupfs = "cgroupfs"
)

// driver is a cgroup driver and where it was found.
type driver struct{ name, source string }

func checkCgroupDriver(config Config, runtime Runtime, n node) Finding {
	theirs, err := runtimeDriver(runtime)
	if err != nil {
		return unreadable(err)
	}
	runtimeUses := fmt.Sprintf("%s uses %s (%s)", runtime.title(), theirs.name, theirs.source)
	kubelet, err := readKubelet(n)
	if config.CgroupDriver != "" {
		kubelet.driver, err = driver{name: config.CgroupDriver, source: "as given"}, nil
	}
	minor := kubeletMinor(config, n)
	offersDriver := runtime.CRIVersion != "" && runtime.CgroupDriver != ""
	kubeletUses := fmt.Sprintf("the kubelet uses %s (%s)", kubelet.driver.name, kubelet.driver.source)

	switch {
	case offersDriver && kubelet.asksRuntime(minor):
		return Finding{Result: Pass, Message: fmt.Sprintf("%s, and a kubelet of 1.%d follows it", runtimeUses, minor)}
	case err != nil:
		finding := unreadable(err)
		finding.Message = runtimeUses + ", but the kubelet's driver is not known: " + finding.Message
		finding.Hint = strings.TrimPrefix(finding.Hint+", or ", ", or ") + "give the kubelet's driver with --cgroup-driver"
		return finding
	case kubelet.driver.name == "":
		return Finding{
			Result: Unknown, Message: runtimeUses + ", and the kubelet has no config yet",
			Hint: "give the driver that the kubelet will use with --cgroup-driver; kubeadm's default is systemd",
		}
	case kubelet.driver.name == theirs.name:
		return Finding{Result: Pass, Message: runtimeUses + ", and " + kubeletUses}
	}

	finding := Finding{Result: Fail, Message: runtimeUses + ", but " + kubeletUses, Hint: driverFix(runtime, theirs, kubelet.driver.name)}
	if theirs.name == systemd || theirs.name == cgroupfs {
		finding.Hint += ", or set the kubelet's cgroupDriver to " + theirs.name
	}
	switch {
	case offersDriver && minor == 0 && kubelet.driverFromCRI != off:
		finding.Result = Warn
		finding.Message += ", which is harmless only if it is 1.31 or later"
		finding.Hint = "give its version with --kubelet-version, or " + finding.Hint
	case runtime.CRIVersion == "" && kubelet.asksRuntime(minor):
		finding.Result = Warn
		finding.Message += ", which is harmless only with cri-dockerd 0.3.17 or later"
		finding.Hint = "check cri-dockerd's socket instead, or " + finding.Hint
	}
	return finding
}

// asksRuntime reports whether the kubelet takes its driver from RuntimeConfig.
func (k kubelet) asksRuntime(minor int) bool {
	const gateAdded, gateOn, gateLocked = 28, 31, 34
	return minor >= gateLocked || minor >= gateOn && k.driverFromCRI != off || minor >= gateAdded && k.driverFromCRI == on
}

// verboseConfig is the part of verbose Status that is read. The rest can hold passwords.
type verboseConfig struct {
	SystemdCgroup bool
	Containerd    *struct {
		DefaultRuntimeName string
		DefaultRuntime     handler
		Runtimes           map[string]handler
	}
	CRIO struct{ CgroupManagerName string }
	CNI  struct {
		ConfDir, BinDir string
		BinDirs         []string
	}
}

type handler struct {
	RuntimeType string
	CNIConfDir  string
	// JSON keys match in any case, as containerd 2's own decoding does.
	Options *struct{ SystemdCgroup bool }
}

func (r Runtime) verboseConfig() (verboseConfig, error) {
	var config verboseConfig
	if r.Info["config"] != "" && json.Unmarshal([]byte(r.Info["config"]), &config) != nil {
		return config, errors.New("the config in verbose Status is not of a known shape")
	}
	return config, nil
}

func runtimeDriver(runtime Runtime) (driver, error) {
	switch {
	case runtime.Err != nil:
		return driver{}, fmt.Errorf("%s did not give its cgroup driver: %w", runtime.title(), runtime.Err)
	case runtime.CgroupDriver != "" && runtime.CRIVersion == "":
		return driver{runtime.CgroupDriver, "Docker's info"}, nil
	case runtime.CgroupDriver != "":
		return driver{runtime.CgroupDriver, "CRI RuntimeConfig"}, nil
	}
	config, err := runtime.verboseConfig()
	switch {
	case err != nil:
		return driver{}, err
	case config.CRIO.CgroupManagerName != "":
		return driver{config.CRIO.CgroupManagerName, "cgroup_manager in verbose Status"}, nil
	case config.Containerd != nil:
		return containerdDriver(runtime, config)
	}
	return driver{}, fmt.Errorf("%s does not give its cgroup driver over this API", runtime.title())
}

func containerdDriver(runtime Runtime, config verboseConfig) (driver, error) {
	named := map[bool]string{true: systemd, false: cgroupfs}
	name, chosen := config.Containerd.DefaultRuntimeName, config.Containerd.DefaultRuntime
	if name != "" {
		chosen = config.Containerd.Runtimes[name]
	}
	version := strings.TrimPrefix(runtime.Version, "v")
	// Up to 1.4, options print as {} or null whatever they hold.
	opaque := name == "" || strings.HasPrefix(version, "1.3.") || strings.HasPrefix(version, "1.4.")

	switch {
	case chosen.RuntimeType == "io.containerd.runtime.v1.linux" && chosen.Options == nil:
		return driver{named[config.SystemdCgroup], legacySource}, nil
	case opaque:
		return driver{}, fmt.Errorf("%s does not show its runtime's options, where the cgroup driver is", runtime.title())
	case !strings.HasPrefix(chosen.RuntimeType, "io.containerd.runc.") && chosen.RuntimeType != "io.containerd.runtime.v1.linux":
		return driver{}, fmt.Errorf("the default runtime %q is not runc, and its cgroup driver is not shown", name)
	}
	isSystemd := cmp.Or(chosen.Options, &struct{ SystemdCgroup bool }{}).SystemdCgroup
	return driver{named[isSystemd], fmt.Sprintf("runtimes.%s.options.SystemdCgroup in verbose Status", name)}, nil
}

// legacySource is where containerd's v1 runtime has its driver.
const legacySource = "systemd_cgroup in verbose Status"

// driverFix says how to change the runtime's driver.
func driverFix(runtime Runtime, from driver, to string) string {
	switch {
	case from.source == legacySource:
		return fmt.Sprintf("set systemd_cgroup = %t in the CRI table of containerd's config.toml and restart it", to == systemd)
	case runtime.Name == "containerd":
		return fmt.Sprintf("set SystemdCgroup = %t in the runc options of containerd's config.toml and restart it", to == systemd)
	case runtime.Name == "docker":
		return fmt.Sprintf(`set "exec-opts": ["native.cgroupdriver=%s"] in Docker's daemon.json and restart it`, to)
	}
	return fmt.Sprintf("set cgroup_manager = %q in the runtime's config and restart it", to)
}

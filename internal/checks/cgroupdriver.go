package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	systemd  = "systemd"
	cgroupfs = "cgroupfs"
)

// The kubelet's minor versions in which driverGate was added, turned on by default, and locked on.
const gateAdded, gateOn, gateLocked = 28, 31, 34

// driver is a cgroup driver and where it was found.
type driver struct{ name, source string }

// drivers is the evidence for the cgroup-driver check.
type drivers struct {
	runtime       facts
	runtimeDriver driver
	kubelet       kubelet
	kubeletErr    error
	// kubeletDriver is the given one, or else the one in the kubelet's files. It has no name if neither is known.
	kubeletDriver driver
	kubeletMinor  int
	cgroupV1      bool
	cgroupErr     error
	// joining is true if kubeadm join will write the kubelet's config.
	joining bool
	// ignoredDriver is the one in a KubeletConfiguration that kubeadm join ignores. It often has no name.
	ignoredDriver driver
}

func checkCgroupDriver(config Config, runtime facts, n node) Finding {
	d := drivers{runtime: runtime, kubeletMinor: n.kubeletMinor(), joining: n.willJoin(), ignoredDriver: n.driverIgnoredByJoin()}
	d.kubelet, d.kubeletErr = n.kubelet()
	if config.CgroupDriver != "" {
		d.kubeletDriver = driver{config.CgroupDriver, "as given"}
	} else if d.kubeletErr == nil {
		d.kubeletDriver = d.kubelet.driver
	}
	finding := d.judge(n)
	if n.kubeadmWillWrite() && d.kubeletErr == nil {
		return warnOfContradiction(finding, d.kubeletDriver, d.kubelet.driver)
	}
	return finding
}

// warnOfContradiction adds to a finding that the driver that was given is not the one that kubeadm will set.
func warnOfContradiction(finding Finding, given, fromKubeadm driver) Finding {
	if fromKubeadm.name == "" || fromKubeadm.name == given.name {
		return finding
	}
	finding.Message += fmt.Sprintf("; %s was given, but after kubeadm the kubelet will have %s (%s)", given.name, fromKubeadm.name, fromKubeadm.source)
	if finding.Result == Pass || finding.Result == Unknown {
		finding.Result = Warn
		finding.Hint = "leave out {option --cgroup-driver|Config.CgroupDriver}, or make kubeadm's config agree with it"
	}
	return finding
}

func (d drivers) judge(n node) Finding {
	var err error
	d.runtimeDriver, err = runtimeDriver(d.runtime)
	if err != nil {
		return unreadable(err)
	}
	d.cgroupV1, d.cgroupErr = usesCgroupV1(n)
	hasSystemd, err := runsSystemd(n)

	finding := d.compare()
	needsSystemd := d.runtimeDriver.name == systemd || d.kubeletDriver.name == systemd && !d.mayFollowRuntime()
	switch {
	case needsSystemd && err == nil && !hasSystemd:
		return d.withoutSystemd()
	case needsSystemd && err != nil && finding.Result == Pass:
		return unreadable(fmt.Errorf("%s, but whether systemd is running is not known: %w", finding.Message, err))
	}
	return finding
}

func (d drivers) runtimeUses() string {
	return fmt.Sprintf("%s uses %s (%s)", d.runtime.title(), d.runtimeDriver.name, d.runtimeDriver.source)
}

func (d drivers) kubeletUses() string {
	return fmt.Sprintf("the kubelet uses %s (%s)", d.kubeletDriver.name, d.kubeletDriver.source)
}

// kubeletRequestsDriver reports whether the kubelet is known to take its driver from RuntimeConfig.
func (d drivers) kubeletRequestsDriver() bool {
	minor := d.kubeletMinor
	gate := d.kubelet.driverFromCRI
	if minor >= gateOn {
		gate = cmp.Or(gate, d.kubelet.allBeta, on)
	}
	return minor >= gateLocked || d.kubeletErr == nil && minor >= gateAdded && gate == on
}

// mayFollowRuntime is false only if the kubelet is known to keep its own driver.
func (d drivers) mayFollowRuntime() bool {
	if !d.runtime.isCRI() {
		return d.kubeletRequestsDriver() // cri-dockerd may serve RuntimeConfig
	}
	undecided := d.kubeletMinor == 0 && d.kubelet.driverFromCRI != off || d.kubeletMinor >= gateOn && d.kubeletErr != nil
	return d.runtime.servesRuntimeConfig() && (d.kubeletRequestsDriver() || undecided)
}

func (d drivers) compare() Finding {
	switch {
	case d.isMisreported() && (d.mayFollowRuntime() || d.kubeletDriver.name == d.runtime.CgroupDriver):
		return d.misreport()
	case d.runtime.servesRuntimeConfig() && d.kubeletRequestsDriver():
		return Finding{Result: Pass, Message: fmt.Sprintf("%s, and a kubelet of 1.%d follows it", d.runtimeUses(), d.kubeletMinor)}
	case d.kubeletDriver.name == d.runtimeDriver.name:
		return Finding{Result: Pass, Message: d.runtimeUses() + ", and " + d.kubeletUses()}
	case d.kubeletDriver.name != "":
		return d.mismatch()
	case d.kubeletErr != nil:
		finding := unreadable(fmt.Errorf("%s, but the kubelet's driver is not known: %w", d.runtimeUses(), d.kubeletErr))
		finding.Hint = strings.TrimPrefix(finding.Hint+", or ", ", or ") + "give the kubelet's driver with {option --cgroup-driver|Config.CgroupDriver}"
		return finding
	case d.joining:
		return d.beforeJoin()
	case d.kubelet.byKubeadm && d.runtimeDriver.name != systemd && !d.mayFollowRuntime():
		return Finding{
			Result: Warn, Message: d.runtimeUses() + ", but the kubelet has no config yet, and kubeadm will choose systemd by default",
			Hint: d.eitherFix(systemd),
		}
	}
	finding := Finding{Result: Unknown, Message: d.runtimeUses() + ", and the kubelet has no config yet"}
	if d.runtimeDriver.name == systemd {
		finding.Message += "; kubeadm's default, systemd, would agree"
	} else {
		finding.Hint = "give the driver that the kubelet will use with {option --cgroup-driver|Config.CgroupDriver}; kubeadm's default is systemd"
	}
	return finding
}

// beforeJoin never fails, since only the cluster knows the driver.
func (d drivers) beforeJoin() Finding {
	finding := Finding{Result: Unknown, Message: d.runtimeUses() + ", and the kubelet will get its driver from the cluster"}
	if name := d.ignoredDriver.name; (name == systemd || name == cgroupfs) && name != d.runtimeDriver.name {
		finding.Result = Warn
		finding.Message += fmt.Sprintf(", which may have %s (%s, which kubeadm join ignores)", name, d.ignoredDriver.source)
		finding.Hint = "if the cluster's kubelet-config has that driver too, " + driverFix(d.runtime, d.runtimeDriver, name)
	}
	return finding
}

// isMisreported is true if RuntimeConfig names another driver than the one that pods get.
func (d drivers) isMisreported() bool {
	return d.runtime.CgroupDriver != "" && d.runtime.CgroupDriver != d.runtimeDriver.name
}

// misreport is for a kubelet that has, or may take, the driver that RuntimeConfig wrongly names.
func (d drivers) misreport() Finding {
	reported := d.runtime.CgroupDriver
	finding := Finding{
		Result:  Fail,
		Message: fmt.Sprintf("%s, but its CRI RuntimeConfig says %s", d.runtimeUses(), reported),
		Hint: fmt.Sprintf("set SystemdCgroup = %t in the options of the default handler in containerd's config.toml and restart it",
			reported == systemd),
	}
	switch {
	case d.kubeletRequestsDriver():
		finding.Message += fmt.Sprintf(", and a kubelet of 1.%d follows that", d.kubeletMinor)
	case d.kubeletDriver.name == reported:
		finding.Message += ", and " + d.kubeletUses()
	default:
		finding.Result = Warn
		finding.Message += ", which a kubelet of 1.31 or later follows"
	}
	return finding
}

func (d drivers) mismatch() Finding {
	finding := Finding{Result: Fail, Message: d.runtimeUses() + ", but " + d.kubeletUses(), Hint: d.eitherFix(d.kubeletDriver.name)}
	switch {
	case d.mayFollowRuntime() && !d.runtime.isCRI():
		finding.Result = Warn
		finding.Message += ", which is harmless only with cri-dockerd 0.3.17 or later"
		finding.Hint = "check cri-dockerd's socket instead, or " + finding.Hint
	case d.mayFollowRuntime() && d.kubeletMinor == 0:
		finding.Result = Warn
		finding.Message += ", which is harmless only if it is 1.31 or later"
		finding.Hint = versionHint + ", or " + finding.Hint
	case d.mayFollowRuntime():
		finding.Result = Warn
		finding.Message += ", which is harmless unless its feature gate " + driverGate + " is off"
	case d.runtime.Name == "containerd" && d.runtimeDriver.name == cgroupfs:
		// runc takes the kubelet's slice name for a plain path, so pods do start.
		finding.Message += "; this is unsupported, and restarts pods on cgroup v2"
		if d.cgroupV1 {
			finding.Result = Warn
			finding.Message += " (this node has cgroup v1)"
		} else if d.cgroupErr != nil && !errors.Is(d.cgroupErr, errOutOfReach) {
			finding.Result = Unknown
			finding.Message += " (" + d.cgroupErr.Error() + ")"
		}
	}
	return finding
}

// eitherFix names both ways to make the drivers agree.
func (d drivers) eitherFix(kubeletDriver string) string {
	fix := driverFix(d.runtime, d.runtimeDriver, kubeletDriver)
	if name := d.runtimeDriver.name; name == systemd || name == cgroupfs {
		fix += ", or " + d.kubeletFix(name)
	}
	return fix
}

// kubeletFix says how to change the kubelet's driver. Its flag outranks its config.
func (d drivers) kubeletFix(to string) string {
	if strings.HasPrefix(d.kubeletDriver.source, "--") {
		return "change that flag of the kubelet to " + to
	}
	return "set the kubelet's cgroupDriver to " + to
}

func (d drivers) withoutSystemd() Finding {
	kubeletFix := d.kubeletFix(cgroupfs)
	user := d.kubeletUses()
	fix := kubeletFix
	if d.runtimeDriver.name == systemd {
		user = d.runtimeUses()
		fix = driverFix(d.runtime, d.runtimeDriver, cgroupfs)
		if d.kubeletDriver.name != cgroupfs {
			fix += ", and " + kubeletFix
		}
	}
	return Finding{Result: Fail, Message: user + ", but systemd is not running (there is no " + systemdMarker + ")", Hint: fix}
}

package checks

import (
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

const giveDriverHint = "give the kubelet's driver with {option --cgroup-driver|Config.CgroupDriver}"

// drivers is the evidence for the cgroup-driver check.
type drivers struct {
	node          node
	runtime       facts
	runtimeDriver sourced
	kubelet       kubelet
	kubeletErr    error
	// kubeletDriver is the given one, or else the one in the kubelet's files. It is empty if neither is known.
	kubeletDriver sourced
	kubeletMinor  int
}

func checkCgroupDriver(config Config, runtime facts, n node) Finding {
	d := drivers{node: n, runtime: runtime, kubeletMinor: n.kubeletMinor()}
	d.kubelet, d.kubeletErr = n.kubelet()
	d.kubeletDriver = d.kubelet.settings[driverKey]
	if config.CgroupDriver != "" {
		d.kubeletDriver = sourced{config.CgroupDriver, "as given"}
	}
	finding := d.judge()
	if n.kubeadmWillWrite() {
		return warnOfContradiction(finding, d.kubeletDriver, d.kubelet.settings[driverKey])
	}
	return finding
}

// warnOfContradiction adds to a finding that the driver that was given is not the one that kubeadm will set.
func warnOfContradiction(finding Finding, given, fromKubeadm sourced) Finding {
	if fromKubeadm.value == "" || fromKubeadm.value == given.value {
		return finding
	}
	finding.Message += fmt.Sprintf("; %s was given, but after kubeadm the kubelet will have %s (%s)", given.value, fromKubeadm.value, fromKubeadm.source)
	if finding.Result == Pass || finding.Result == Unknown {
		finding.Result = Warn
		finding.Hint = "leave out {option --cgroup-driver|Config.CgroupDriver}, or make kubeadm's config agree with it"
	}
	return finding
}

func (d drivers) judge() Finding {
	var err error
	d.runtimeDriver, err = runtimeDriver(d.runtime)
	if err != nil {
		return unreadable(err)
	}
	hasSystemd, err := runsSystemd(d.node)

	finding := d.compare()
	needsSystemd := d.runtimeDriver.value == systemd || d.kubeletDriver.value == systemd && !d.mayFollowRuntime()
	switch {
	case needsSystemd && err == nil && !hasSystemd:
		return d.withoutSystemd()
	case needsSystemd && err != nil && finding.Result == Pass:
		return unreadable(fmt.Errorf("%s, but whether systemd is running is not known: %w", finding.Message, err))
	}
	return finding
}

func (d drivers) runtimeUses() string {
	return fmt.Sprintf("%s uses %s (%s)", d.runtime.title(), d.runtimeDriver.value, d.runtimeDriver.source)
}

func (d drivers) kubeletUses() string {
	return fmt.Sprintf("the kubelet uses %s (%s)", d.kubeletDriver.value, d.kubeletDriver.source)
}

// kubeletRequestsDriver reports whether the kubelet is known to take its driver from RuntimeConfig.
// A config that is yet to come, as from the cluster, is taken to leave the gate at its default.
func (d drivers) kubeletRequestsDriver() bool {
	switch minor := d.kubeletMinor; {
	case minor >= gateLocked:
		return true
	case minor < gateAdded || d.kubeletErr != nil || d.kubelet.isOff(driverGate):
		return false
	case minor < gateOn:
		return d.kubelet.isOn(driverGate) || d.kubelet.isOn(allAlphaGate)
	}
	return d.kubelet.isOn(driverGate) || !d.kubelet.isOff(allBetaGate)
}

// mayFollowRuntime is false only if the kubelet is known to keep its own driver.
func (d drivers) mayFollowRuntime() bool {
	if !d.runtime.isCRI() {
		return d.kubeletRequestsDriver() // cri-dockerd may serve RuntimeConfig
	}
	undecided := d.kubeletMinor == 0 && !d.kubelet.isOff(driverGate) || d.kubeletMinor >= gateOn && d.kubeletErr != nil
	return d.runtime.servesRuntimeConfig() && (d.kubeletRequestsDriver() || undecided)
}

func (d drivers) compare() Finding {
	// RuntimeConfig may name another driver than the one that pods get.
	isMisreported := d.runtime.CgroupDriver != "" && d.runtime.CgroupDriver != d.runtimeDriver.value
	isFromKubeadmAlone := d.node.unreachable != nil && d.kubeletDriver == d.kubelet.settings[driverKey]
	switch {
	case isMisreported && (d.mayFollowRuntime() || d.kubeletDriver.value == d.runtime.CgroupDriver):
		return d.misreport()
	case d.runtime.servesRuntimeConfig() && d.kubeletRequestsDriver():
		return Finding{Result: Pass, Message: fmt.Sprintf("%s, and a kubelet of 1.%d follows it", d.runtimeUses(), d.kubeletMinor)}
	case d.kubeletDriver.value == d.runtimeDriver.value && isFromKubeadmAlone:
		return unreadable(fmt.Errorf("%s, and %s, unless its own files override that: %w", d.runtimeUses(), d.kubeletUses(), d.node.unreachable))
	case d.kubeletDriver.value == d.runtimeDriver.value:
		return Finding{Result: Pass, Message: d.runtimeUses() + ", and " + d.kubeletUses()}
	case d.kubeletDriver.value != "":
		return d.mismatch()
	case d.kubeletErr != nil:
		finding := unreadable(fmt.Errorf("%s, but the kubelet's driver is not known: %w", d.runtimeUses(), d.kubeletErr))
		finding.Hint = strings.TrimPrefix(finding.Hint+", or ", ", or ") + giveDriverHint
		return finding
	case d.node.willJoin():
		return Finding{Result: Unknown, Message: d.runtimeUses() + ", and the kubelet will get its driver from the cluster"}
	case d.node.hasKubeadmDropIn() && d.runtimeDriver.value != systemd && !d.mayFollowRuntime():
		return Finding{
			Result: Warn, Message: d.runtimeUses() + ", but the kubelet has no config yet, and kubeadm will choose systemd by default",
			Hint: d.eitherFix(systemd),
		}
	}
	finding := Finding{Result: Unknown, Message: d.runtimeUses() + ", and the kubelet has no config yet; kubeadm's default is systemd"}
	if d.runtimeDriver.value != systemd {
		finding.Hint = giveDriverHint
	}
	return finding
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
	case d.kubeletDriver.value == reported:
		finding.Message += ", and " + d.kubeletUses()
	default:
		finding.Result = Warn
		finding.Message += ", which a kubelet of 1.31 or later follows"
	}
	return finding
}

func (d drivers) mismatch() Finding {
	finding := Finding{Result: Fail, Message: d.runtimeUses() + ", but " + d.kubeletUses(), Hint: d.eitherFix(d.kubeletDriver.value)}
	switch {
	case d.mayFollowRuntime() && !d.runtime.isCRI():
		finding.Result = Warn
		finding.Message += ", which is harmless only with cri-dockerd 0.3.17 or later"
		finding.Hint = "check cri-dockerd's socket instead, or " + finding.Hint
	case d.mayFollowRuntime():
		finding.Result = Warn
		finding.Message += ", which is harmless only if it is 1.31 or later, with its feature gate " + driverGate + " on"
		if d.kubeletMinor == 0 {
			finding.Hint = versionHint + ", or " + finding.Hint
		}
	case d.runtime.Name == "containerd" && d.runtimeDriver.value == cgroupfs:
		// runc takes the kubelet's slice name for a plain path, so pods do start.
		finding.Message += "; this is unsupported, and restarts pods on cgroup v2"
		isV1, err := usesCgroupV1(d.node)
		if isV1 {
			finding.Result = Warn
			finding.Message += " (this node has cgroup v1)"
		} else if err != nil && !errors.Is(err, errOutOfReach) {
			finding.Result = Unknown
			finding.Message += " (" + err.Error() + ")"
		}
	}
	return finding
}

// eitherFix names both ways to make the drivers agree.
func (d drivers) eitherFix(kubeletDriver string) string {
	fix := driverFix(d.runtime, d.runtimeDriver, kubeletDriver)
	if name := d.runtimeDriver.value; name == systemd || name == cgroupfs {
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
	if d.runtimeDriver.value == systemd {
		user = d.runtimeUses()
		fix = driverFix(d.runtime, d.runtimeDriver, cgroupfs)
		if d.kubeletDriver.value != cgroupfs {
			fix += ", and " + kubeletFix
		}
	}
	return Finding{Result: Fail, Message: user + ", but systemd is not running (there is no " + systemdMarker + ")", Hint: fix}
}

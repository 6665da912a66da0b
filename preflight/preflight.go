// Package preflight looks for known faults that keep a ready runtime from running Kubernetes.
// It starts no pod, so a report with no failure does not prove that one can start.
//
// Most callers want readiness.Preflight, which gathers the evidence and calls [Run]. The checks are
// pure functions over a [Runtime] and the node's files. They only read, and what they cannot read
// gives [Unknown], never [Pass].
package preflight

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/text"
)

// Check names one check.
type Check string

// The checks, in the order of a [Report].
const (
	CgroupDriver     Check = "cgroup-driver"
	MountPropagation Check = "mount-propagation"
	CNI              Check = "cni"
	CRIVersion       Check = "cri-version"
	CgroupLeak       Check = "cgroup-leak"
	Responsive       Check = "responsive"
	OCIRuntime       Check = "oci-runtime"
	KubeletSupport   Check = "kubelet-support"
	Inotify          Check = "inotify"
)

type check struct {
	name Check
	run  func(Config, Runtime, node) Finding
}

var checks = []check{
	{CgroupDriver, checkCgroupDriver},
	{MountPropagation, checkMounts},
	{CNI, checkCNI},
	{CRIVersion, checkCRIVersion},
	{CgroupLeak, checkCgroupLeak},
	{Responsive, checkResponsive},
	{OCIRuntime, checkOCIRuntime},
	{KubeletSupport, checkKubeletSupport},
	{Inotify, checkInotify},
}

// Result is a check's verdict.
type Result string

// The results. Only Fail makes readiness.Preflight return an error.
const (
	Pass    Result = "pass"
	Warn    Result = "warn"
	Fail    Result = "fail"
	Unknown Result = "unknown"
)

// Config says what the caller knows and needs. The zero value runs every check.
type Config struct {
	// CgroupDriver is the kubelet's, "systemd" or "cgroupfs". By default it is read from the kubelet's files.
	CgroupDriver string
	// KubeletVersion is a version such as "1.34", "v1.34.3" or "Kubernetes v1.34.3". By default readiness.Preflight
	// asks the node's kubelet, and [Run] knows only a kind node's.
	KubeletVersion string
	// SharedMounts are paths on the node that must allow Bidirectional (rshared) mounts.
	SharedMounts []string
	// SlaveMounts are paths on the node that must allow HostToContainer (rslave) mounts.
	SlaveMounts []string
	// Skip lists checks to leave out of the report.
	Skip []Check
}

// Validate returns what is wrong with c, if anything.
func (c Config) Validate() error {
	if c.CgroupDriver != "" && c.CgroupDriver != systemd && c.CgroupDriver != cgroupfs {
		return fmt.Errorf("the cgroup driver %q is neither systemd nor cgroupfs", c.CgroupDriver)
	}
	if c.KubeletVersion != "" && parseMinor(c.KubeletVersion) == 0 {
		return fmt.Errorf("the kubelet version %q is not one such as v1.34.3", c.KubeletVersion)
	}
	for _, mount := range slices.Concat(c.SharedMounts, c.SlaveMounts) {
		if !path.IsAbs(mount) || len(mount) > maxPath {
			return fmt.Errorf("the mount %.80q is not an absolute path of at most %d bytes", text.Sanitize(mount), maxPath)
		}
	}
	var names []string
	for _, check := range checks {
		names = append(names, string(check.name))
	}
	for _, skipped := range c.Skip {
		if !slices.Contains(names, string(skipped)) {
			return fmt.Errorf("there is no check named %q; the checks are %s", skipped, strings.Join(names, ", "))
		}
	}
	return nil
}

// Finding is the outcome of one check: what was seen and where, and how to fix it.
type Finding struct {
	Check   Check
	Result  Result
	Message string
	Hint    string
}

// Report has one finding for each check that was not skipped.
type Report struct {
	Findings []Finding
}

// Run runs the checks concurrently. files is the node's root directory, or nil if it is out of reach;
// symlinks are followed only if it is an [fs.ReadLinkFS]. config must be valid.
func Run(config Config, runtime Runtime, files fs.FS) Report {
	chosen := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return slices.Contains(config.Skip, c.name) })
	findings := make([]Finding, len(chosen))
	node := newNode(files, runtime.PID)
	node.kubeletMinor = sync.OnceValue(func() int { return findKubeletMinor(config, node) })
	var group sync.WaitGroup
	for i, check := range chosen {
		group.Go(func() {
			findings[i] = check.run(config, runtime, node)
			findings[i].Check = check.name
		})
	}
	group.Wait()
	return Report{Findings: findings}
}

// worst merges the findings that share the most serious result.
func worst(findings ...Finding) Finding {
	for _, result := range []Result{Fail, Warn, Unknown, Pass} {
		var messages, hints []string
		for _, f := range findings {
			if f.Result != result {
				continue
			}
			messages = append(messages, f.Message)
			if f.Hint != "" && !slices.Contains(hints, f.Hint) {
				hints = append(hints, f.Hint)
			}
		}
		if messages != nil {
			return Finding{Result: result, Message: strings.Join(messages, "; "), Hint: strings.Join(hints, "; ")}
		}
	}
	return Finding{Result: Unknown}
}

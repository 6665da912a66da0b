// Package preflight looks for known faults that keep a ready runtime from running Kubernetes.
// It starts no pod, so a report with no failure does not prove that one can start.
//
// Most callers want readiness.Preflight. It asks the runtime about itself and reads the node's files. It also runs
// "kubelet --version", opens a few inotify instances for a moment and, beside Docker, looks for a CRI socket.
// [Run] is for a caller that has its own evidence: it does none of that, and reads only the files that it is given.
//
// No check changes the node. What a check cannot find out never gives [Pass].
package preflight

import (
	"io/fs"

	"github.com/runtimewait/runtimewait/internal/checks"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/verdict"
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
func (c Config) Validate() error { return c.forChecks().Validate() }

func (c Config) forChecks() checks.Config {
	config := checks.Config{CgroupDriver: c.CgroupDriver, KubeletVersion: c.KubeletVersion, SharedMounts: c.SharedMounts, SlaveMounts: c.SlaveMounts}
	for _, check := range c.Skip {
		config.Skip = append(config.Skip, string(check))
	}
	return config
}

// Runtime is what the running daemon has reported about itself.
type Runtime struct {
	Name, Version string
	// CRIVersion is "v1" or "v1alpha2". It is "" if the runtime was not probed over CRI,
	// or was probed through a crictl too old to tell.
	CRIVersion string
	// CgroupDriver is from CRI RuntimeConfig or Docker's info, or "" if the runtime has neither.
	CgroupDriver string
	// Info is from verbose CRI Status. It can hold passwords, which no finding quotes.
	Info map[string]string
	// NetworkReady and NetworkMessage are the status and message of that CRI condition.
	NetworkReady   bool
	NetworkMessage string
	// PID is the process that answers on the socket, in the node's /proc, or 0 if that is not known.
	PID int
	// Err, if set, is why CgroupDriver, Info and the network's state are missing. It matches
	// context.DeadlineExceeded if Docker's info or CRI's verbose Status got no answer within 10 s,
	// and [errors.ErrUnsupported] if the API that was probed has neither request.
	Err error
	// LostContainerd is true if dockerd cannot reach its containerd.
	LostContainerd bool
	// APIVersion and MinAPIVersion are the newest and oldest Docker API that the daemon serves, or "" if not known.
	APIVersion, MinAPIVersion string
	// ClientAPIVersion is the value of DOCKER_API_VERSION, or "" if that is not set.
	ClientAPIVersion string
}

func (r Runtime) facts() probe.Facts {
	return probe.Facts{
		Name: r.Name, Version: r.Version, PID: r.PID, Err: r.Err, CgroupDriver: r.CgroupDriver,
		CRIVersion: r.CRIVersion, Info: r.Info, NetworkReady: r.NetworkReady, NetworkMessage: r.NetworkMessage,
		APIVersion: r.APIVersion, MinAPIVersion: r.MinAPIVersion, ClientAPIVersion: r.ClientAPIVersion,
		LostContainerd: r.LostContainerd,
	}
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
	report := Report{Findings: []Finding{}}
	for _, f := range checks.Run(config.forChecks(), checks.Evidence{Runtime: runtime.facts(), Files: files}, &verdict.Subject{Local: true}) {
		report.Findings = append(report.Findings, Finding{Check(f.Check), Result(f.Result), f.Message, f.Hint})
	}
	return report
}

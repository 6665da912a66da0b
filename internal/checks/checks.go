// Package checks has the preflight checks. Each is a function of the [Evidence] that its caller has gathered.
// Package preflight is their public front, and documents the config and the findings.
package checks

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

type check struct {
	name string
	run  func(Config, facts, node) Finding
}

var all = []check{
	{"cgroup-driver", checkCgroupDriver},
	{"mount-propagation", checkMounts},
	{"cni", checkCNI},
	{"cri-version", checkCRIVersion},
	{"cgroup-leak", checkCgroupLeak},
	{"responsive", checkResponsive},
	{"oci-runtime", checkOCIRuntime},
	{"kubelet-support", checkKubeletSupport},
	{"inotify", checkInotify},
}

// Evidence is all that the checks know of a node. Any field but Runtime may be nil.
type Evidence struct {
	Runtime probe.Facts
	// Files is the node's root directory.
	Files    fs.FS
	Programs Programs
	// Kubeadm is what kubeadm is about to do on the node.
	Kubeadm *kubeadm.Config
	// ProbeCRI asks one of the node's sockets for CRI. With "", it asks those that a wait for CRI would.
	ProbeCRI func(socket string) verdict.Verdict
}

// Programs is what the checks run on a node.
type Programs interface {
	// Version returns what "program --version" prints. program is an absolute path, or a name in PATH.
	// The error matches [fs.ErrNotExist] if there is no such program.
	Version(program string) (string, error)
	// CountInotifyInstances opens as many instances as it can, up to most, and closes them.
	// The error matches [fs.ErrPermission] if the caller is not root.
	CountInotifyInstances(most int) (int, error)
}

// Config is what the caller knows and needs.
type Config struct {
	CgroupDriver, KubeletVersion string
	SharedMounts, SlaveMounts    []string
	Skip                         []string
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
	for _, check := range all {
		names = append(names, check.name)
	}
	for _, skipped := range c.Skip {
		if !slices.Contains(names, skipped) {
			return fmt.Errorf("there is no check named %q; the checks are %s", skipped, strings.Join(names, ", "))
		}
	}
	return nil
}

// Result is a check's verdict.
type Result string

// The results.
const (
	Pass    Result = "pass"
	Warn    Result = "warn"
	Fail    Result = "fail"
	Unknown Result = "unknown"
)

// Finding is the outcome of one check.
type Finding struct {
	Check         string
	Result        Result
	Message, Hint string
}

// Run runs the checks concurrently, and words their hints for whoever waits for subject. config must be valid.
func Run(config Config, evidence Evidence, subject *verdict.Subject) []Finding {
	chosen := slices.DeleteFunc(slices.Clone(all), func(c check) bool { return slices.Contains(config.Skip, c.name) })
	findings := make([]Finding, len(chosen))
	n := newNode(config, evidence)
	var group sync.WaitGroup
	for i, check := range chosen {
		group.Go(func() {
			finding := check.run(config, facts(evidence.Runtime), n)
			finding.Check = check.name
			finding.Hint = completeHint(finding.Hint, subject)
			findings[i] = finding
		})
	}
	group.Wait()
	return findings
}

// completeHint fills in what depends on the reader: a flag or a Go field, and the way to the node.
func completeHint(hint string, subject *verdict.Subject) string {
	if hint == "" {
		return ""
	}
	if strings.HasPrefix(subject.Name, "ssh://") && subject.Source == "" {
		hint = strings.ReplaceAll(hint, asRootHint, asRootHint+" (add ?sudo to the endpoint)")
	}
	return subject.Of(&probe.Result{Fault: &fault.Error{Kind: fault.PreflightFailed, Hint: hint}}).Hint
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

package preflight

import (
	"path"
	"strconv"
	"strings"

	"github.com/runtimewait/runtimewait/internal/evidence"
)

// version is the first two numbers of a release or of a Docker API version.
type version struct{ major, minor int }

// parseVersion accepts such texts as "1.41", "v1.34.0-rc.1" and "1.6.20~ds1".
func parseVersion(text string) (v version, ok bool) {
	major, minor, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "v"), ".")
	if end := strings.IndexAny(minor, ".-+"); end >= 0 {
		minor = minor[:end]
	}
	var majorErr, minorErr error
	v.major, majorErr = strconv.Atoi(major)
	v.minor, minorErr = strconv.Atoi(minor)
	if majorErr != nil || minorErr != nil {
		return version{}, false
	}
	return v, true
}

func (v version) before(other version) bool {
	if v.major != other.major {
		return v.major < other.major
	}
	return v.minor < other.minor
}

// parseMinor returns the 34 of "v1.34.3" or "Kubernetes v1.34.3", or 0 if text is not a Kubernetes version.
func parseMinor(text string) int {
	v, _ := parseVersion(strings.TrimPrefix(strings.TrimSpace(text), "Kubernetes "))
	if v.major != 1 {
		return 0
	}
	return v.minor
}

// findKubeletMinor returns the kubelet's minor version, or 0 if it is not known.
func findKubeletMinor(config Config, n node) int {
	if config.KubeletVersion != "" {
		return parseMinor(config.KubeletVersion)
	}
	if minor := askKubeletMinor(n); minor != 0 {
		return minor
	}
	content, _ := n.read("/kind/version") // only a kind node has it
	return parseMinor(content)
}

// askKubeletMinor runs the kubelet that its unit names, or else the one in PATH, as kubeadm does.
func askKubeletMinor(n node) int {
	live, canRun := n.files.(evidence.Live)
	// If the node is under another root, its programs are not ours to run, and ours are not the node's.
	if !canRun || n.root != "" {
		return 0
	}
	unit, _ := readKubeletUnit(n) // without a unit, PATH is all there is
	program := unit.program()
	if path.Base(program) != "kubelet" {
		program = "kubelet"
	}
	printed, _ := live.Version(program) // any failure leaves the version unknown
	return parseMinor(printed)
}

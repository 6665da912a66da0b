package checks

import (
	"fmt"
	"path"
	"strings"
)

// version is the first two numbers of a release or of a Docker API version.
type version struct{ major, minor int }

// parseVersion accepts such texts as "1.41", "v1.34.0-rc.1" and "1.6.20~ds1".
func parseVersion(text string) (v version, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(strings.TrimSpace(text), "v"), "%d.%d", &v.major, &v.minor)
	if err != nil || v.minor < 0 {
		return version{}, false
	}
	return v, true
}

func (v version) before(other version) bool {
	return v.major < other.major || v.major == other.major && v.minor < other.minor
}

// parseMinor returns the 34 of "v1.34.3" or "Kubernetes v1.34.3", or 0 if text is not a Kubernetes version.
func parseMinor(text string) int {
	v, _ := parseVersion(strings.TrimPrefix(strings.TrimSpace(text), "Kubernetes "))
	if v.major != 1 {
		return 0
	}
	return v.minor
}

// kubeletVersion is what is known of the node's kubelet program.
type kubeletVersion struct {
	// minor is 0 if it is not known.
	minor int
	// expected is true if there is a kubelet, or the caller has said that there will be one.
	expected bool
}

func (n node) kubeletMinor() int { return n.kubeletVersion().minor }

func findKubeletVersion(config Config, n node) kubeletVersion {
	if config.KubeletVersion != "" {
		return kubeletVersion{parseMinor(config.KubeletVersion), true}
	}
	printed, err := runKubeletVersion(n)
	minor := parseMinor(printed)
	if minor == 0 {
		content, _ := n.read("/kind/version") // only a kind node has it
		minor = parseMinor(content)
	}
	return kubeletVersion{minor, minor != 0 || err == nil}
}

// runKubeletVersion runs the kubelet that its unit names, or else the one in PATH, as kubeadm does.
// From a hostPID pod, or for a daemon in a container, that would be another machine's kubelet, so none is run.
func runKubeletVersion(n node) (string, error) {
	if n.Programs == nil || !n.isWhereProgramsRun() {
		return "", errOutOfReach
	}
	unit, _ := n.kubeletUnit() // without a unit, PATH is all there is
	program := unit.program()
	if path.Base(program) != "kubelet" {
		program = "kubelet"
	}
	return n.Programs.Version(program)
}

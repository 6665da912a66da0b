package preflight

import (
	"cmp"
	"strconv"
	"strings"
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
	return cmp.Or(cmp.Compare(v.major, other.major), cmp.Compare(v.minor, other.minor)) < 0
}

// parseMinor returns the 34 of "v1.34.3", or 0 if text is not a Kubernetes version.
func parseMinor(text string) int {
	if v, _ := parseVersion(text); v.major == 1 {
		return v.minor
	}
	return 0
}

// kubeletMinor returns the kubelet's minor version, or 0 if it is not known.
func kubeletMinor(config Config, n node) int {
	if config.KubeletVersion != "" {
		return parseMinor(config.KubeletVersion)
	}
	content, _ := n.read("/kind/version") // only a kind node has it
	return parseMinor(content)
}

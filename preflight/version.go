package preflight

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// parseMinor returns the 34 of "v1.34.3", or 0 if version is no Kubernetes version.
func parseMinor(version string) int {
	rest, isOne := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(version), "v"), "1.")
	if end := strings.IndexAny(rest, ".-+"); end >= 0 {
		rest = rest[:end]
	}
	minor, err := strconv.Atoi(rest)
	if !isOne || err != nil {
		return 0
	}
	return minor
}

// kubeletMinor returns the kubelet's minor version, or 0 if it is not known.
func kubeletMinor(config Config, n node) int {
	if config.KubeletVersion != "" {
		return parseMinor(config.KubeletVersion)
	}
	version, _ := n.read("/kind/version") // only a kind node has it
	return parseMinor(version)
}

func checkCRIVersion(config Config, runtime Runtime, n node) Finding {
	const firstV1Only = 26
	switch runtime.CRIVersion {
	case "v1":
		return Finding{Result: Pass, Message: runtime.title() + " serves CRI v1"}
	case "v1alpha2":
	default:
		return Finding{
			Result: Unknown, Message: fmt.Sprintf("%s gave no CRI version (%s)", runtime.title(), cmp.Or(runtime.CRIVersion, "it was not asked over CRI")),
			Hint: "check the CRI socket that the kubelet will use",
		}
	}
	finding := Finding{
		Result:  Warn,
		Message: runtime.title() + " serves only CRI v1alpha2, which a kubelet of 1.26 or later cannot use",
		Hint:    "upgrade to containerd 1.6, CRI-O 1.21 or cri-dockerd 0.3, or later",
	}
	if minor := kubeletMinor(config, n); minor >= firstV1Only {
		finding.Result = Fail
		finding.Message += fmt.Sprintf(", and the kubelet is 1.%d", minor)
	}
	return finding
}

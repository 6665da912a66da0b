package checks

import "fmt"

// firstStrictKubelet is the minor version from which the kubelet refuses cgroup v1 by default,
// and kubeadm warns of a runtime that has no RuntimeConfig.
const firstStrictKubelet = 35

const versionHint = "install the kubelet first, or give its version with {option --kubelet-version|Config.KubeletVersion}"

func checkKubeletSupport(_ Config, runtime facts, n node) Finding {
	minor := n.kubeletMinor()
	return worst(checkCgroupVersion(n, minor), checkRuntimeConfig(runtime, minor))
}

func checkCgroupVersion(n node, minor int) Finding {
	const (
		hasV1 = "the node has cgroup v1"
		fix   = "boot the node with cgroup v2 (systemd.unified_cgroup_hierarchy=1), or set failCgroupV1: false in the kubelet's config " +
			"and, from 1.35, run kubeadm with --ignore-preflight-errors=SystemVerification"
	)
	// Read whatever the cgroup version, so that a remote node's files come in the same batch.
	kubelet, kubeletErr := n.kubelet()
	isV1, err := usesCgroupV1(n)
	refused := fmt.Sprintf("%s, which a kubelet of 1.%d or later refuses by default", hasV1, firstStrictKubelet)
	switch {
	case err != nil:
		return unreadable(err)
	case !isV1:
		return Finding{Result: Pass, Message: "the node has cgroup v2"}
	case kubeletErr != nil:
		return unreadable(fmt.Errorf("%s, and the kubelet's failCgroupV1 is not known: %w", hasV1, kubeletErr))
	case kubelet.isOff(failCgroupV1Key):
		return Finding{Result: Pass, Message: hasV1 + ", and the kubelet's failCgroupV1 is false"}
	case kubelet.isOn(failCgroupV1Key):
		return Finding{Result: Fail, Message: hasV1 + ", and the kubelet's failCgroupV1 is true", Hint: fix}
	case minor == 0:
		return Finding{Result: Unknown, Message: refused, Hint: versionHint}
	case minor < firstStrictKubelet:
		return Finding{Result: Pass, Message: fmt.Sprintf("%s, which a kubelet of 1.%d accepts", hasV1, minor)}
	case !kubelet.configured && n.willJoin():
		return Finding{Result: Warn, Message: fmt.Sprintf("%s; this one is 1.%d, and will get its config from the cluster", refused, minor), Hint: fix}
	case !kubelet.configured:
		return Finding{Result: Warn, Message: fmt.Sprintf("%s; this one is 1.%d, and has no config yet", refused, minor), Hint: fix}
	}
	return Finding{Result: Fail, Message: fmt.Sprintf("%s; this one is 1.%d, and does not set failCgroupV1", refused, minor), Hint: fix}
}

func checkRuntimeConfig(runtime facts, minor int) Finding {
	const fact = "whether it serves RuntimeConfig"
	switch {
	case runtime.servesRuntimeConfig():
		return Finding{Result: Pass, Message: runtime.title() + " serves CRI RuntimeConfig"}
	case minor > 0 && minor < firstStrictKubelet:
		return Finding{Result: Pass, Message: fmt.Sprintf("a kubelet of 1.%d does not need CRI RuntimeConfig", minor)}
	case !runtime.isCRI():
		return notProbedOverCRI(runtime, fact)
	case runtime.Err != nil:
		return unreadable(runtime.notReported(fact))
	}
	message := runtime.title() + " does not serve CRI RuntimeConfig, which the kubelet is planned to require from 1.38"
	if minor == 0 {
		return Finding{Result: Unknown, Message: message, Hint: versionHint}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("%s; this one is 1.%d", message, minor),
		Hint: "upgrade to containerd 2.0, CRI-O 1.28 or cri-dockerd 0.3.17, or later",
	}
}

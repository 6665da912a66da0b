package preflight

import "fmt"

func checkCRIVersion(_ Config, runtime Runtime, n node) Finding {
	const firstV1Only = 26
	switch {
	case runtime.CRIVersion == "v1":
		return Finding{Result: Pass, Message: runtime.title() + " serves CRI v1"}
	case !runtime.isCRI():
		return notProbedOverCRI(runtime, "its CRI version")
	case runtime.CRIVersion != "v1alpha2":
		return Finding{
			Result: Unknown, Message: runtime.title() + " serves CRI, but the probe could not tell which version",
			Hint: "upgrade crictl on the node to 1.24 or later",
		}
	}
	finding := Finding{
		Result:  Warn,
		Message: runtime.title() + " serves only CRI v1alpha2, which a kubelet of 1.26 or later cannot use",
		Hint:    "upgrade to containerd 1.6, CRI-O 1.21 or cri-dockerd 0.3, or later",
	}
	if minor := n.kubeletMinor(); minor >= firstV1Only {
		finding.Result = Fail
		finding.Message += fmt.Sprintf(", and the kubelet is 1.%d", minor)
	}
	return finding
}

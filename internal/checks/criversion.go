package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

func checkCRIVersion(_ Config, runtime facts, n node) Finding {
	const firstV1Only = 26
	switch {
	case runtime.CRIVersion == "v1":
		return Finding{Result: Pass, Message: runtime.title() + " serves CRI v1"}
	case !runtime.isCRI():
		return checkKubeletHasCRI(runtime, n)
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

// withoutCRI has the reasons which show that a socket serves no CRI. With any other it may be starting, or closed to us.
var withoutCRI = []fault.Reason{
	fault.ReasonSocketMissing, fault.ReasonNotASocket, fault.ReasonConnectionRefused,
	fault.ReasonWrongProtocol, fault.ReasonCRIDisabled, fault.ReasonCRIPluginFailed,
}

// checkKubeletHasCRI is for a runtime that was probed over another API, as Docker is. The kubelet may use one beside it.
func checkKubeletHasCRI(runtime facts, n node) Finding {
	const firstWithoutDockershim = 24
	const orSkip = "; if no kubelet is to run here, {option add --skip cri-version|add CRIVersion to Config.Skip}"
	version := n.kubeletVersion()
	finding := notProbedOverCRI(runtime, "its CRI version")
	if !version.expected || version.minor != 0 && version.minor < firstWithoutDockershim {
		return finding
	}
	needs := fmt.Sprintf("a kubelet of 1.%d needs a CRI runtime", version.minor)
	if version.minor == 0 {
		needs = "the kubelet, whose version cannot be read, needs a CRI runtime if it is 1.24 or later"
	}
	if n.ProbeCRI == nil || !n.isWhereProgramsRun() {
		finding.Result = Warn
		finding.Message = fmt.Sprintf("%s, and %s was not probed over CRI", needs, runtime.title())
		return finding
	}
	kubelet, err := n.kubelet()
	isCertain := err == nil && version.minor != 0
	sockets := []string{""}
	if own, _ := kubeadm.ParseSocket(kubelet.settings[endpointKey].value, ""); own != nil { // a kubelet can use nothing but a socket
		sockets = append(sockets, own.Path)
	}
	var probed verdict.Verdict
	for _, socket := range sockets {
		probed = n.ProbeCRI(socket)
		if probed.Reason == fault.ReasonReady {
			finding.Hint += ", such as " + probed.Endpoint
			return finding
		}
		isCertain = isCertain && slices.Contains(withoutCRI, probed.Reason)
	}
	finding = Finding{
		Result:  Warn,
		Message: fmt.Sprintf("%s, but none was found ready beside %s: %s", needs, runtime.title(), strings.TrimPrefix(probed.Endpoint+": "+probed.Message, "auto: ")),
		Hint:    "check the CRI socket that the kubelet will use" + orSkip,
	}
	if isCertain {
		finding.Result = Fail
		finding.Hint = "give the kubelet a CRI runtime, such as containerd with its CRI plugin enabled, or cri-dockerd for Docker" + orSkip
	}
	return finding
}

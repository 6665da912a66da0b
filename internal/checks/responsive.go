package checks

import (
	"context"
	"errors"
	"fmt"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

const blockedHint = "look in the runtime's log for what blocks it, then restart it"

func checkResponsive(_ Config, runtime facts, _ node) Finding {
	findings := []Finding{checkAnswered(runtime)}
	if runtime.RequestErr != nil {
		findings = append(findings, judgeFailedRequest(runtime))
	}
	if runtime.LostContainerd {
		findings = append(findings, Finding{
			Result: Fail, Message: runtime.title() + " cannot reach its containerd, so no container can start",
			Hint: "start containerd, or restart Docker if dockerd runs its own",
		})
	}
	// Podman serves a request whatever version its path names.
	if runtime.ClientAPIVersion != "" && !runtime.isCRI() && runtime.Name != "podman" {
		findings = append(findings, checkClientAPIVersion(runtime))
	}
	return worst(findings...)
}

func checkAnswered(runtime facts) Finding {
	request := "a request for its info"
	hint := "check that dockerd's containerd is running and not stuck, then restart Docker"
	if runtime.isCRI() {
		request = "a verbose CRI Status request"
	}
	if runtime.isCRI() || runtime.Name != "docker" {
		hint = blockedHint
	}
	switch {
	case errors.Is(runtime.Err, context.DeadlineExceeded):
		return Finding{Result: Fail, Message: fmt.Sprintf("%s did not answer %s within 10 s", runtime.title(), request), Hint: hint}
	case errors.Is(runtime.Err, errors.ErrUnsupported):
		return Finding{
			Result: Unknown, Message: runtime.title() + " was probed over an API that has neither Docker's info nor CRI's Status",
			Hint: "check the CRI socket that the kubelet will use",
		}
	case runtime.Err != nil:
		return Finding{Result: Unknown, Message: fmt.Sprintf("%s gave no usable answer to %s: %v", runtime.title(), request, runtime.Err)}
	case !runtime.isCRI() && runtime.CgroupDriver == "" && runtime.APIVersion == "":
		return Finding{Result: Unknown, Message: "there is no answer from " + runtime.title() + " to judge"}
	}
	return Finding{Result: Pass, Message: runtime.title() + " answered " + request}
}

func judgeFailedRequest(runtime facts) Finding {
	request := "CRI " + runtime.FailedRequest + ", which a kubelet needs"
	err := runtime.RequestErr
	switch {
	case fault.Is(err, fault.Unreachable), fault.Is(err, fault.NoTool): // crictl did not run
		return Finding{Result: Unknown, Message: fmt.Sprintf("%s could not be sent %s: %v", runtime.title(), request, err)}
	case errors.Is(err, context.DeadlineExceeded):
		return Finding{Result: Fail, Message: fmt.Sprintf("%s did not answer %s, within 10 s", runtime.title(), request), Hint: blockedHint}
	}
	return Finding{
		Result: Fail, Message: fmt.Sprintf("%s failed %s: %s", runtime.title(), request, text.Sanitize(err.Error())),
		Hint: "look for that error in the log of the runtime, or of a proxy in front of it",
	}
}

func checkClientAPIVersion(runtime facts) Finding {
	client, clientOK := parseVersion(runtime.ClientAPIVersion)
	newest, newestOK := parseVersion(runtime.APIVersion)
	oldest, oldestOK := parseVersion(runtime.MinAPIVersion)
	setting := fmt.Sprintf("DOCKER_API_VERSION is %.20s", text.Sanitize(runtime.ClientAPIVersion))
	outside := func(limit, version string) Finding {
		return Finding{
			Result: Fail, Message: fmt.Sprintf("%s, but the %s API that %s serves is %s", setting, limit, runtime.title(), version),
			Hint: "unset DOCKER_API_VERSION, or set it to " + version,
		}
	}
	switch {
	case !clientOK:
		return Finding{Result: Unknown, Message: setting + ", which is not a version such as 1.44", Hint: "unset DOCKER_API_VERSION"}
	case newestOK && newest.before(client):
		return outside("newest", runtime.APIVersion)
	case oldestOK && client.before(oldest):
		return outside("oldest", runtime.MinAPIVersion)
	case newestOK && (oldestOK || client == newest):
		return Finding{Result: Pass, Message: setting + ", which it serves"}
	}
	return Finding{Result: Unknown, Message: fmt.Sprintf("%s, and %s did not report which API versions it serves", setting, runtime.title())}
}

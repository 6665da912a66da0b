package criprobe

import (
	"cmp"
	"context"
	"errors"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Describer has the requests that only preflight and the test pod need.
type Describer interface {
	probe.Session
	VerboseStatus(ctx context.Context) (Status, error)
	// CgroupDriver returns "" if the runtime does not say.
	CgroupDriver(ctx context.Context) (string, error)
	// ListNoPods and ListNoContainers ask for those with [UnusedLabel], so that a full node's reply is not too large to read.
	ListNoPods(ctx context.Context) error
	ListNoContainers(ctx context.Context) error
}

// UnusedLabel is on no pod and no container.
const UnusedLabel = "runtimewait/unused"

const runtimeConfig = "RuntimeConfig"

// Describe is [probe.Session.Describe] for a CRI runtime.
func Describe(ctx context.Context, runtime Describer, facts *probe.Facts) error {
	statusErr := probe.WithinResponseTimeout(ctx, func(ctx context.Context) error { return addStatus(ctx, runtime, facts) })
	if errors.Is(statusErr, context.DeadlineExceeded) {
		return statusErr
	}
	addDriver := func(ctx context.Context) (err error) {
		facts.CgroupDriver, err = runtime.CgroupDriver(ctx)
		return err
	}
	// If one of these fails, a kubelet exits or starts no pod.
	for _, request := range []struct {
		name string
		send func(context.Context) error
	}{{runtimeConfig, addDriver}, {"ListPodSandbox", runtime.ListNoPods}, {"ListContainers", runtime.ListNoContainers}} {
		err := probe.WithinResponseTimeout(ctx, request.send)
		if err == nil || IsUnimplemented(err) {
			continue
		}
		if answer := AsServerError(err); answer != nil && answer.Message != "" {
			err = errors.New(answer.Message) // through crictl, the code may not be the runtime's
		}
		facts.FailedRequest = request.name
		facts.RequestErr = err
		break
	}
	if facts.FailedRequest == runtimeConfig {
		return errors.New("RuntimeConfig failed") // or else the runtime would seem not to have it
	}
	return statusErr
}

func addStatus(ctx context.Context, runtime Describer, facts *probe.Facts) error {
	status, err := runtime.VerboseStatus(ctx)
	if fault.Is(err, fault.Silent) {
		return err
	}
	if err != nil {
		return errors.New("verbose Status failed") // its own words might quote the config
	}
	facts.Info = status.Info
	facts.NetworkReady = unmet(status, networkReady) == ""
	for _, c := range status.Conditions {
		if c.Type == networkReady {
			facts.NetworkMessage = text.Sanitize(cmp.Or(c.Message, c.Reason))
			break
		}
	}
	return nil
}

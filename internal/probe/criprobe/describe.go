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
}

// Describe is [probe.Session.Describe] for a CRI runtime.
func Describe(ctx context.Context, runtime Client, facts *probe.Facts) error {
	status, err := runtime.VerboseStatus(ctx)
	switch {
	case fault.Is(err, fault.Silent):
		return context.DeadlineExceeded
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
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
	facts.CgroupDriver, err = runtime.CgroupDriver(ctx)
	return err
}

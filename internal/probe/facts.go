package probe

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Session is a runtime that has answered, and can be sent more requests.
type Session interface {
	// Describe adds to facts. It returns [errors.ErrUnsupported] if the API has no such request.
	Describe(ctx context.Context, facts *Facts) error
}

// Facts is what the preflight checks know about a ready runtime. preflight.Runtime documents the fields that it also has.
type Facts struct {
	// These are known before Describe is called.
	Name, Version                string
	CRIVersion                   string
	APIVersion, ClientAPIVersion string

	CgroupDriver   string
	Info           map[string]string
	NetworkReady   bool
	NetworkMessage string
	LostContainerd bool
	MinAPIVersion  string
	// FailedRequest is the first to fail of those that a kubelet makes when it starts, and RequestErr is its error.
	FailedRequest string
	RequestErr    error

	// Err is the error from Describe.
	Err error
	PID int
}

// ResponseTimeout is how long a responsive runtime takes to answer one of Describe's requests, at most.
const ResponseTimeout = 10 * time.Second

// WithinResponseTimeout makes one request. If that is not answered in time, it returns [context.DeadlineExceeded].
func WithinResponseTimeout(parent context.Context, request func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := WithLimit(parent, ResponseTimeout)
	defer cancel()
	err := request(ctx)
	// A node's tool and a gRPC server give up a little before the deadline, each with an error of its own.
	deadline, _ := ctx.Deadline()
	tookAllTheTime := time.Until(deadline) < min(time.Since(began)/2, time.Second)
	if err == nil || !tookAllTheTime && !fault.Is(err, fault.Silent) {
		return err
	}
	<-ctx.Done() // so that the caller can tell whether it was parent's time that ran out
	return context.DeadlineExceeded
}

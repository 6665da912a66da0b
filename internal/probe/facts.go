package probe

import "context"

// Session is a runtime that has answered, and can be sent more requests.
type Session interface {
	// Describe fills in facts. It returns [errors.ErrUnsupported] if the API has no such request.
	Describe(ctx context.Context, facts *Facts) error
}

// Facts is what a ready runtime says about its configuration. preflight.Runtime documents the fields.
type Facts struct {
	// WantMinAPIVersion is set by the caller, since that fact costs a request of its own.
	WantMinAPIVersion bool

	CgroupDriver   string
	Info           map[string]string
	NetworkReady   bool
	NetworkMessage string
	LostContainerd bool
	MinAPIVersion  string
}

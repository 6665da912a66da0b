// Package fault names what can go wrong between a caller and a runtime, and gives each kind its reason and hint.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// Error is one fault. Its message is complete: the cause is there for errors.Is only.
type Error struct {
	Kind    *Kind
	Message string
	Cause   error
	// HTTPStatus is the status code of the reply that shows the fault, or 0.
	HTTPStatus int
	// Hint, if set, replaces the kind's.
	Hint string
}

// ErrTimedOut is the cause of a context that ended because its attempt ran out of time, and not because the caller lost interest.
var ErrTimedOut = errors.New("the attempt timed out")

// Newf returns a fault with no cause.
func Newf(kind *Kind, format string, args ...any) *Error {
	return Wrapf(kind, nil, format, args...)
}

// Wrapf returns a fault that wraps cause.
func Wrapf(kind *Kind, cause error, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...), Cause: cause}
}

// From returns the fault in err, or else err as a fault of the given kind.
func From(err error, otherwise *Kind) *Error {
	var known *Error
	if errors.As(err, &known) {
		return known
	}
	return &Error{Kind: otherwise, Message: err.Error(), Cause: err}
}

// Is reports whether err is a fault of the given kind.
func Is(err error, kind *Kind) bool {
	var known *Error
	return errors.As(err, &known) && known.Kind == kind
}

// Has reports whether f, which may be nil, is of one of the kinds.
func Has(f *Error, kinds ...*Kind) bool { return f != nil && slices.Contains(kinds, f.Kind) }

// WithMessage returns a copy with another message. A fault is never changed, since results share it.
func (e Error) WithMessage(message string) *Error {
	e.Message = message
	return &e
}

// WithHint returns a copy with a hint of its own.
func (e Error) WithHint(hint string) *Error {
	e.Hint = hint
	return &e
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// Root returns the innermost error, which for the network is the part without addresses and ports.
func Root(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// Kind is finer than a reason: faults of one kind have one fix. Kinds are compared by identity.
type Kind struct {
	Reason Reason
	// Hint is the usual fix. A command in it is complete and alone in parentheses, which the output never wraps.
	// Package verdict fits these placeholders to the route and the front:
	//
	//	{start}, {log}, {access}  how to start the runtime, to read its log, and to be allowed to open its socket
	//	{option FLAG|GO}          FLAG for a user of the command, and GO for a user of the library
	//	{run}, {runAsUser}        the start of a command for the runtime's machine, as root or as the daemon's user
	//	{docker}, {container}     the CLI of a container's engine, and the container's name
	//	{login}                   ssh's destination
	Hint string
	Pace Pace
}

// Permanent reports whether waiting alone cannot fix the fault.
func (k *Kind) Permanent() bool { return k.Reason.Permanent() }

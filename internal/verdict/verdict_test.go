package verdict

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

func TestEveryFaultIsNotReadyAndHasAHintWithNoPlaceholder(t *testing.T) {
	for _, kind := range fault.Kinds {
		s := new(Subject).Of(&probe.Result{Fault: fault.Newf(kind, "oops")})
		if s.Reason == fault.ReasonReady || s.Hint == "" || strings.Contains(s.Hint, "{") {
			t.Errorf("kind %+v gives %+v", kind, s)
		}
	}
}

func TestOnlyTheCallersContextIsMatchedAsOne(t *testing.T) {
	for cause, matches := range map[error]bool{context.DeadlineExceeded: false, context.Canceled: false, fs.ErrPermission: true} {
		causes := Causes(fault.Wrapf(fault.Unreachable, cause, "oops"))
		if got := errors.Is(errors.Join(causes...), cause); got != matches {
			t.Errorf("an attempt's %q matches: %t, want %t", cause, got, matches)
		}
	}
}

package verdict

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func TestOnlyTheCallersContextIsMatchedAsOne(t *testing.T) {
	for cause, matches := range map[error]bool{context.DeadlineExceeded: false, context.Canceled: false, fs.ErrPermission: true} {
		causes := Causes(fault.Wrapf(fault.Unreachable, cause, "oops"))
		if got := errors.Is(errors.Join(causes...), cause); got != matches {
			t.Errorf("an attempt's %q matches: %t, want %t", cause, got, matches)
		}
	}
}

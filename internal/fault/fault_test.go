package fault

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestEveryKindHasAPublicReason(t *testing.T) {
	source, err := os.ReadFile("../../readiness/reason.go")
	if err != nil {
		t.Fatal(err)
	}
	transient, permanent, _ := strings.Cut(string(source), "// These are permanent")
	for _, kind := range Kinds {
		section := transient
		if kind.Permanent() {
			section = permanent
		}
		if !strings.Contains(section, fmt.Sprintf("Reason(fault.Reason%s)", kind.Reason)) {
			t.Errorf("kind %+v: package readiness declares no reason %q with permanent=%t", kind, kind.Reason, kind.Permanent())
		}
	}
}

func TestAWrappedFaultKeepsItsKindAndCause(t *testing.T) {
	err := fmt.Errorf("outer: %w", Wrapf(HungUp, io.EOF, "it hung up"))
	if got := From(err, Unreachable); got.Kind != HungUp || got.Message != "it hung up" || !Is(err, HungUp) || Is(err, Unreachable) {
		t.Errorf("got %+v, want the inner fault", got)
	}
	if got := From(io.EOF, Unreachable); got.Kind != Unreachable || !errors.Is(got, io.EOF) {
		t.Errorf("got %+v, want a plain error to take the given kind", got)
	}
	if got := Root(err); got.Error() != "EOF" {
		t.Errorf("the root is %v, want EOF", got)
	}
}

package poll

import (
	"context"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/target"
)

func TestOnlyDiagnosesOfThisMachineAreLimited(t *testing.T) {
	const endpoints, rounds = 100, 2
	for local, want := range map[bool]int{true: maxLocalDiagnoses * rounds, false: endpoints * rounds} {
		commands := 0
		counting := node.Remote(func(context.Context, ...string) (node.Output, error) {
			commands++
			return node.Output{}, nil
		})
		targets := slices.Repeat([]*target.Target{{Place: target.Place{Local: local, Node: counting}}}, endpoints)
		limiter := NewLimiter(targets)
		for _, each := range targets {
			diagnosed := limiter.forDiagnosis(each)
			for range rounds {
				if _, err := diagnosed.Run(t.Context(), "true"); err != nil {
					t.Fatal(err)
				}
			}
		}
		if commands != want {
			t.Errorf("with local %v, %d commands ran, want %d", local, commands, want)
		}
	}
}

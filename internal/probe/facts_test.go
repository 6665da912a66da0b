package probe

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnErrorAtTheDeadlineIsATimeout(t *testing.T) {
	refusal := errors.New("refused")
	for name, c := range map[string]struct {
		parentHas, takes time.Duration
		want             error
		parentEnds       bool
	}{
		"a slow refusal":                  {time.Minute, 8 * time.Second, refusal, false},
		"a tool that gives up":            {time.Minute, 9500 * time.Millisecond, context.DeadlineExceeded, false},
		"a quick refusal in a short wait": {500 * time.Millisecond, time.Millisecond, refusal, false},
		"a tool that a short wait stops":  {2 * time.Second, 1500 * time.Millisecond, context.DeadlineExceeded, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			parent, cancel := context.WithTimeout(t.Context(), c.parentHas)
			defer cancel()
			err := WithinResponseTimeout(parent, func(context.Context) error {
				time.Sleep(c.takes)
				return refusal
			})
			if !errors.Is(err, c.want) || (parent.Err() != nil) != c.parentEnds {
				t.Errorf("%s: got %v, and the parent has %v", name, err, parent.Err())
			}
		})
	}
}

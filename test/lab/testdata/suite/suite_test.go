// Package suite is what the test of lab.Main runs.
package suite

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMain(m *testing.M) { lab.Suite{Slowest: []string{"TestSecond"}}.Main(m) }

// Both make the same directory, which works only in separate labs.
func TestFirst(t *testing.T)  { lab.Must(t, os.Mkdir("/run/taken", 0o755)) }
func TestSecond(t *testing.T) { lab.Must(t, os.Mkdir("/run/taken", 0o755)) }

func TestFailing(t *testing.T) {
	t.Run("good", func(*testing.T) {})
	t.Run("bad", func(t *testing.T) { t.Error("as planned") })
}

func TestCrashing(*testing.T) { panic("as planned") }

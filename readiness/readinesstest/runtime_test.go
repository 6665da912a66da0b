package readinesstest_test

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestMain(m *testing.M) {
	testenv.Enter()
	m.Run()
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	testenv.NeedUnix(t)
	if _, err := readinesstest.New("rkt", readinesstest.Behavior{}); err == nil {
		t.Error("an unknown API was taken")
	}
	if _, err := readinesstest.New(readiness.CRI, readinesstest.Behavior{Path: os.DevNull + "/x.sock"}); err == nil {
		t.Error("an impossible path was taken")
	}
}

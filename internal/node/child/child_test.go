package child

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestChildEndsWithAllOfItsStderr(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this needs sh")
	}
	c, err := Start(exec.Command("sh", "-c", `sleep 600 & printf '%30000s' cause >&2; exit 3`), new(Watchdog))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if code, stderr, err := c.Wait(t.Context()); code != 3 || len(stderr) != 30000 || !strings.HasSuffix(stderr, "cause") || err != nil {
		t.Errorf("got code %d, %d bytes of stderr and %v", code, len(stderr), err)
	}
}

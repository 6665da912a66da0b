package checks

import (
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

const privateMounts = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"

func TestAHintFitsTheRouteAndTheFront(t *testing.T) {
	node := nodeWith(t, files{"/proc/7/mountinfo": privateMounts, "/proc/slabinfo": "forbidden"})
	node.Runtime = probe.Facts(onSystemd)
	overSSH := Run(Config{}, node, &verdict.Subject{Name: "ssh://me@host", ForCommand: true})
	expectFinding(t, overSSH, MountPropagation, Warn, "(ssh me@host sudo mount --make-rshared /)")
	expectFinding(t, overSSH, CgroupLeak, Unknown, "?sudo")
	expectFinding(t, overSSH, KubeletSupport, Unknown, "with --kubelet-version")
	inGo := Run(Config{}, node, &verdict.Subject{Name: "container://node"})
	expectFinding(t, inGo, MountPropagation, Warn, "(docker exec node mount --make-rshared /)")
	expectFinding(t, inGo, KubeletSupport, Unknown, "with Config.KubeletVersion")
}

func TestNoCommandIsGivenForADaemonInAContainerOfItsOwn(t *testing.T) {
	node := nodeWith(t, files{"/proc/7/status": "Name:\tcontainerd\nNSpid:\t7 1\n", "/proc/7/mountinfo": privateMounts})
	findings := run(Config{}, onSystemd, node)
	expectFinding(t, findings, MountPropagation, Warn, "make the node's mounts shared")
	if hint := findings[1].Hint; strings.Contains(hint, "--make-rshared") {
		t.Errorf("pasted, this changes the caller's own mounts: %s", hint)
	}
}

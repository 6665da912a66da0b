package container

import (
	"net/http"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func TestAContainerThatRanAndIsGoneHasExited(t *testing.T) {
	s := newStandIn(t, nil)
	s.handle("logs", answer(200, "out of luck\n"))
	becomes := func(id string, status container.ContainerState, want *fault.Kind) {
		t.Helper()
		s.with(func() {
			s.inspected.ID, s.inspected.State.Status = id, status
			delete(s.handlers, "json")
			if id == "" {
				s.handlers["json"] = http.NotFound
			}
		})
		s.enters(t, id+" "+string(status), want)
	}
	becomes("", "", fault.ContainerAbsent)
	becomes("never seen to run", "exited", fault.ContainerExited)
	becomes("never seen to run", "removing", fault.ContainerAbsent)
	becomes("", "", fault.ContainerAbsent)

	becomes("first", "running", nil)
	becomes("", "", fault.ContainerRemoved)

	becomes("second", "created", fault.ContainerStopped)
	becomes("", "", fault.ContainerAbsent)

	becomes("third", "running", nil)
	becomes("third", "removing", fault.ContainerRemoved)
	becomes("", "", fault.ContainerRemoved)
	if _, err := s.Enter(t.Context()); !strings.Contains(err.Error(), "out of luck") {
		t.Errorf("the end of its log is lost: %v", err)
	}
}

func TestOnlySleepOpensTheGateOfANodeImage(t *testing.T) {
	for command, want := range map[string]*fault.Kind{
		"sleep infinity": nil,
		"/bin/sleep 600": nil,
		"/usr/local/bin/entrypoint sleep infinity": fault.ContainerStarting,
		"sh -c sleep 1; exec /sbin/init":           fault.ContainerStarting,
	} {
		s := newStandIn(t, nil)
		argv := strings.Fields(command)
		s.with(func() {
			s.inspected.Path, s.inspected.Args, s.inspected.Config.StopSignal = argv[0], argv[1:], "SIGRTMIN+3"
		})
		s.enters(t, command, want)
	}
}

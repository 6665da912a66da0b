package container

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

var kindNode = map[string]string{"io.x-k8s.kind.role": "worker"}

const endOfBoot = "[  OK  ] Reached target multi-user.target"

func logLine(age time.Duration, line string) string {
	return containerStart.Add(age).Format(time.RFC3339Nano) + " " + line + "\r\n"
}

func TestABootThatNeverSaysItHasEndedIsGatedForALimitedTime(t *testing.T) {
	for _, c := range []struct {
		when          string
		age, lastLine time.Duration
		want          *fault.Kind
	}{
		{"just started", time.Second, 0, fault.ContainerStarting},
		{"quiet for 9 s", 9 * time.Second, 0, fault.ContainerStarting},
		{"quiet for 10 s", 10 * time.Second, 0, nil},
		{"busy for 29 s", 29 * time.Second, 28 * time.Second, fault.ContainerStarting},
		{"busy for 30 s", 30 * time.Second, 29 * time.Second, nil},
	} {
		s := newStandIn(t, kindNode)
		s.with(func() { s.age = c.age })
		s.handle("logs", answer(200, logLine(c.lastLine, "Starting")))
		s.enters(t, c.when, c.want)
	}
}

func TestAK3dNodeGetsNoCommandBeforeItsFirstLogLine(t *testing.T) {
	s := newStandIn(t, map[string]string{"k3d.role": "server"})
	s.handle("logs", answer(200, ""))
	s.enters(t, "with an empty log", fault.ContainerStarting)
	if _, err := s.Start(t.Context(), []string{"true"}); err == nil {
		t.Error("a command was started during the boot")
	}
	s.handle("logs", answer(200, logLine(0, "Starting k3s")))
	s.enters(t, "after the first line", nil)
}

func TestALargeBootLogIsStillGated(t *testing.T) {
	s := newStandIn(t, kindNode)
	noise := strings.Repeat(logLine(0, strings.Repeat("x", 8<<10)), 256)
	s.handle("logs", answer(200, noise))
	s.enters(t, "after 2 MiB of log", fault.ContainerStarting)
	s.handle("logs", answer(200, noise+logLine(0, endOfBoot)))
	s.enters(t, "after the end of the boot", nil)
}

func TestARestartIsGatedWithoutReadingTheOldLog(t *testing.T) {
	s := newStandIn(t, kindNode)
	s.handle("logs", answer(200, logLine(0, endOfBoot)))
	s.enters(t, "after the first boot", nil)

	restart := containerStart.Add(time.Hour)
	s.with(func() { s.age, s.inspected.State.StartedAt = time.Hour, restart.Format(time.RFC3339) })
	s.handle("logs", func(_ http.ResponseWriter, r *http.Request) {
		since, _ := strconv.ParseFloat(r.FormValue("since"), 64)
		if tail, _ := strconv.Atoi(r.FormValue("tail")); tail <= 0 || int64(since) != restart.Unix() {
			t.Errorf("want a limited tail since the restart, got the request %s", r.URL)
		}
	})
	s.enters(t, "during the second boot", fault.ContainerStarting)
}

func TestSbinInitIsGatedOnlyIfTheNodeHasSystemd(t *testing.T) {
	for code, want := range map[int]*fault.Kind{http.StatusOK: fault.ContainerStarting, http.StatusNotFound: nil} {
		s := newStandIn(t, nil)
		s.with(func() { s.inspected.Path = "/sbin/init" })
		s.handle("archive", answer(code, ""))
		s.enters(t, "when systemd's file gives "+strconv.Itoa(code), want)
	}
}

func TestResetStopsFollowingTheLog(t *testing.T) {
	s := newStandIn(t, kindNode)
	s.Wake = func() { t.Error("the wait was woken, but the boot has not ended") }
	following := make(chan context.Context, 1)
	s.handle("logs", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("follow") != "" {
			_ = http.NewResponseController(w).Flush()
			following <- r.Context()
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		}
	})
	s.enters(t, "with an empty log", fault.ContainerStarting)
	request := <-following
	s.Reset()
	if _, _, following := s.boot.seen(); following {
		t.Error("Reset returned before the follower had ended")
	}
	select {
	case <-request.Done():
	case <-time.After(time.Minute):
		t.Error("the log's connection is still open")
	}
}

func TestTheEndOfTheBootIsSeenThoughAProxyBuffersTheFollowedLog(t *testing.T) {
	s := newStandIn(t, kindNode)
	s.Wake = func() {}
	serve := func(log string) {
		s.handle("logs", func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("follow") != "" {
				<-r.Context().Done()
			}
			answer(200, log)(w, r)
		})
	}
	serve(logLine(0, "Starting"))
	s.enters(t, "during the boot", fault.ContainerStarting)
	serve(logLine(time.Second, endOfBoot))
	s.with(func() { s.age = time.Second })
	s.enters(t, "after the end of the boot", nil)
}

func TestK3sAndK0sAreGatedUntilTheyHaveArrangedTheirCgroups(t *testing.T) {
	for _, c := range []struct{ command, before, after string }{
		{"/bin/k3s server --disable traefik", `level=info msg="Preparing data dir /var/lib/rancher/k3s/data/1"`, `level=info msg="Starting k3s v1.34.1+k3s1"`},
		{"sh -c exec k3s agent", `level=info msg="Acquiring lock file /var/lib/rancher/k3s/data/.lock"`, `level=info msg="Starting k3s agent"`},
		{"/sbin/tini -- /entrypoint.sh k0s controller --enable-worker", "/entrypoint.sh: remounted /sys/fs/cgroup", "/entrypoint.sh: executing k0s"},
		{"/sbin/tini -- /bin/sh /entrypoint.sh k0s worker", "/entrypoint.sh: remounted /sys/fs/cgroup", `level=info msg="Starting containerd"`},
	} {
		s := newStandIn(t, nil)
		argv := strings.Fields(c.command)
		s.with(func() { s.inspected.Path, s.inspected.Args = argv[0], argv[1:] })
		s.handle("logs", answer(200, ""))
		s.enters(t, c.command+" with an empty log", fault.ContainerStarting)
		s.handle("logs", answer(200, logLine(0, c.before)))
		s.enters(t, c.command+" after "+c.before, fault.ContainerStarting)
		s.handle("logs", answer(200, logLine(0, c.before)+logLine(0, c.after)))
		s.enters(t, c.command+" after "+c.after, nil)
	}
}

func TestAContainerThatOnlyNamesK3sIsNotGated(t *testing.T) {
	s := newStandIn(t, nil)
	s.with(func() { s.inspected.Path, s.inspected.Args = "containerd", []string{"--state", "/run/k3s"} })
	s.enters(t, "with an empty log", nil)
}

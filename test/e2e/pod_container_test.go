package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// forContainers returns a script for wrapRunc that runs another before one of runc's commands, for a container that is no sandbox.
// That script has the container's ID in $id and its config.json in $spec.
func forContainers(d *lab.Daemon, command, script string) string {
	return fmt.Sprintf(`PATH=/usr/bin; for id; do :; done; spec=%s/state/io.containerd.runtime.v2.task/k8s.io/$id/config.json
case " $* " in *" %s "*) if grep -q 'container-type":"container"' "$spec"; then %s; fi ;; esac`, d.Dir, command, script)
}

// passesWithAContainer fails if the ready status has a caveat about the pod.
func passesWithAContainer(t *testing.T, d *lab.Daemon, opts []readiness.Option) {
	t.Helper()
	got, err := readiness.Check(lab.Context(t), d.Endpoint(), append(options(readiness.WithAttemptTimeout(lab.Patience)), opts...)...)
	lab.Must(t, err)
	if strings.Contains(got.Message, "test pod") {
		t.Errorf("the pass has a caveat: %s", got.Message)
	}
}

// leavesNothing returns a function that waits until the daemon's pods hold no more than they do now.
func leavesNothing(t *testing.T, d *lab.Daemon) (check func()) {
	before := d.PodHoldings()
	return func() {
		t.Helper()
		lab.Eventually(t, func() string {
			return strings.Join(slices.DeleteFunc(d.PodHoldings(), func(line string) bool { return slices.Contains(before, line) }), "\n")
		})
	}
}

func TestPodRunsAContainerAsAKubeletWould(t *testing.T) {
	// The image cannot be pulled, so a crictl that obeyed this would fail.
	lab.WriteFile(t, "/etc/crictl.yaml", "pull-image-on-create: true\n")
	t.Cleanup(func() { os.Remove("/etc/crictl.yaml") })
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		runc := wrapRunc(t, d, forContainers(d, "create", `cp "$spec" "$0.spec"; `+lab.Cached("crictl")+"/"+strings.Join(d.Crictl(), " ")+` inspect "$id" >"$0.status"`))
		passesWithAContainer(t, d, podClients["gRPC"]) // the first pod unpacks the image and makes the parent cgroup
		defer leavesNothing(t, d)()
		for _, opts := range podClients {
			lab.Must(t, os.Remove(runc+".spec"))
			passesWithAContainer(t, d, opts)
			// A kubelet that removes a container with no log path deletes the files and symlinks in its working directory.
			lab.Contains(t, lab.Run(t, "cat", runc+".status"), `"logPath": "`+d.Dir+"/state/")
			spec := lab.Run(t, "cat", runc+".spec")
			lab.Contains(t, spec, `"/proc/kcore"`, `"/sys/devices/virtual/powercap"`, `"/proc/sysrq-trigger"`, `{"type":"pid"}`)
			if strings.Contains(spec, `"seccomp"`) {
				t.Errorf("a kubelet gives a container no seccomp profile by default, but it has one: %s", spec)
			}
		}
	})
}

func TestPodFailsWhereOnlySandboxesRun(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		for name, c := range map[string]struct{ command, script, words string }{
			"refused": {"create", `sed -i 's|"/bin/sleep"|"/bin/absent"|' "$spec"`, `could not start a container in it: exec: "/bin/absent"`},
			"exits":   {"create", `sed -i 's|"86400"|"never"|' "$spec"`, "its container exited at once with code 1: Error"},
			"killed":  {"start", `"$0.real" "$@"; exec "$0.real" --root /run/containerd/runc/k8s.io kill "$id" KILL`, "its container exited at once with code 137"},
		} {
			t.Run(name, func(t *testing.T) {
				d := lab.StartPodContainerd(t, release)
				passesWithAContainer(t, d, podClients["gRPC"])
				defer leavesNothing(t, d)()
				// While the clean-up lasts, containerd still says that the container runs.
				wrapRunc(t, d, forContainers(d, c.command, c.script)+"\n"+forContainers(d, "delete", "sleep 0.3"))
				for _, opts := range podClients {
					givesUp(t, d.Endpoint(), opts, readiness.ReasonSandboxFailed, c.words)
				}
			})
		}
	})
}

// Files in the daemon's own mount namespace say that AppArmor is on, but its PATH has no parser. Only a container needs one.
func TestPodFailsWithoutAppArmorsParser(t *testing.T) {
	const pretend = `path=$PATH; PATH=/usr/bin
		mount -t tmpfs tmpfs /sys/kernel/security; mount -t tmpfs tmpfs /sys/module; mount -t tmpfs tmpfs /usr/sbin
		mkdir -p /sys/kernel/security/apparmor /sys/module/apparmor/parameters
		: >/sys/kernel/security/apparmor/profiles; echo Y >/sys/module/apparmor/parameters/enabled
		: >/usr/sbin/apparmor_parser; PATH=$path; exec "$@"`
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.PodContainerd(t, release, lab.WorkingPodConfig())
		d.Configure(strings.Replace(lab.WorkingPodConfig().TOML(), "disable_apparmor = true", "", 1))
		d.Argv = append([]string{"/usr/bin/unshare", "--mount", "/bin/sh", "-ec", pretend, "sh"}, d.Argv...)
		startWithImage(d)
		for _, opts := range podClients {
			givesUp(t, d.Endpoint(), opts, readiness.ReasonSandboxFailed, "could not start a container", "apparmor_parser")
		}
		noTestPods(t, d.Crictl())
		exits(t, 0, d.RunPod("sandbox-alone", ""))
	})
}

func TestPodLeavesNoContainerWhenTheWaitEndsDuringItsStart(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		passesWithAContainer(t, d, podClients["gRPC"])
		defer leavesNothing(t, d)()
		runc := wrapRunc(t, d, forContainers(d, "create", `: >"$0.called"; until [ -e "$0.go" ]; do sleep 0.02; done`))
		for _, opts := range podClients {
			ctx, cancel := context.WithCancel(lab.Context(t))
			done := make(chan error)
			go func() { done <- readiness.WaitForRuntime(ctx, d.Endpoint(), opts...) }()
			lab.Run(t, "sh", "-ec", "until [ -e "+runc+".called ]; do sleep 0.02; done")
			cancel()
			lab.WriteFile(t, runc+".go", "")
			t.Log(<-done) // its pod may yet succeed
			lab.Run(t, "rm", runc+".called", runc+".go")
		}
	})
}

// A kubelet stops a pod that it does not know, here just as the first pod's container is being started.
func TestPodPassesThoughItsSandboxIsStoppedUnderItsContainer(t *testing.T) {
	forEachContainerd(t, func(t *testing.T, release string) {
		d := lab.StartPodContainerd(t, release)
		runc := wrapRunc(t, d, forContainers(d, "create", `[ -e "$0.stopped" ] || { : >"$0.stopped"
			"$0.real" --root /run/containerd/runc/k8s.io kill "$(sed 's/.*sandbox-id":"\([0-9a-f]*\).*/\1/' "$spec")" KILL; sleep 0.2; }`))
		for _, opts := range podClients {
			passesWithAContainer(t, d, opts)
			lab.Must(t, os.Remove(runc+".stopped"))
		}
		noTestPods(t, d.Crictl())
	})
}

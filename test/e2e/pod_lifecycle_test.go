package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// podClients are the two ways to send a pod's requests.
var podClients = map[string][]readiness.Option{
	"gRPC":   {readiness.WithTestPod()},
	"crictl": {readiness.WithTestPod(), execHere},
}

// wrapRunc puts a script before the daemon's runc. It has runc's arguments, and no PATH.
func wrapRunc(t *testing.T, d *lab.Daemon, script string) (runc string) {
	runc = d.Bin() + "/runc"
	lab.Must(t, os.Rename(runc, runc+".real"))
	lab.Must(t, os.WriteFile(runc, []byte("#!/bin/sh\n"+script+"\nexec \"$0.real\" \"$@\"\n"), 0o755))
	return runc
}

func TestPodThatDiesAtOnceFails(t *testing.T) {
	program, err := os.ReadFile("/usr/bin/busybox")
	lab.Must(t, err)
	const elfMachine, s390 = 18, 0x16
	program[elfMachine] = s390
	foreign := lab.Dir(t) + "/busybox"
	lab.WriteFile(t, foreign, string(program))
	images := map[string]string{
		"another architecture": lab.SleepImageArchive(t, lab.SandboxImage, foreign, "86400"),
		"a program that exits": lab.SleepImageArchive(t, lab.SandboxImage, "/usr/bin/busybox", "0"),
	}
	forEachContainerd(t, func(t *testing.T, release string) {
		for name, image := range images {
			t.Run(name, func(t *testing.T) {
				d := lab.PodContainerd(t, release, lab.WorkingPodConfig()).Start()
				d.ImportImage(lab.CRINamespace, lab.SandboxImage, image)
				for _, opts := range podClients {
					for range 2 {
						givesUp(t, d.Endpoint(), opts, readiness.ReasonSandboxFailed, "exited at once", "architecture")
					}
				}
				if release == lab.Containerd1 {
					givesUp(t, hideCRIv1(t, d), podClients["gRPC"], readiness.ReasonSandboxFailed, "exited at once")
				}
				// While the clean-up lasts, containerd still calls the sandbox ready.
				wrapRunc(t, d, `case " $* " in *" delete "*) /bin/sleep 0.6 ;; esac`)
				givesUp(t, d.Endpoint(), podClients["gRPC"], readiness.ReasonSandboxFailed, "exited at once")
				noTestPods(t, d.Crictl())
			})
		}
	})
}

func TestAReaderThatLeavesEarlyLeavesNoPod(t *testing.T) {
	d := lab.StartPodContainerd(t, lab.Containerd2)
	pipe := lab.Dir(t) + "/pipe"
	// The reader leaves once the pod is starting. The second endpoint then changes its state, which is printed.
	wrapRunc(t, d, `case " $* " in *" start "*) : >`+pipe+`.started; /bin/sleep 2 ;; esac`)
	const script = `mkfifo "$0"; runtimewait -t 4 --test-pod "$1" "$0.sock" 2>"$0" &
		{ until [ -e "$0.started" ]; do sleep 0.05; done; } <"$0"
		: >"$0.sock"; wait $!`
	if output, code := lab.Try("sh", "-c", script, pipe, d.Endpoint()); code == 128+int(syscall.SIGPIPE) {
		t.Errorf("the command was killed by SIGPIPE: %s", output)
	}
	noTestPods(t, d.Crictl())
}

// These mostly sleep, so each has its own daemon and all run at once.
func TestPodOnASlowNode(t *testing.T) {
	tests := map[string]func(*testing.T){"pull": testStalledPull}
	for _, release := range []string{lab.Containerd1, lab.Containerd2} {
		tests["start/"+release] = func(t *testing.T) { testSlowStart(t, release) }
		for client, opts := range podClients {
			tests["removal/"+release+"/"+client] = func(t *testing.T) { testSlowRemoval(t, release, opts) }
		}
	}
	together(t, tests)
}

func testSlowRemoval(t *testing.T, release string, opts []readiness.Option) {
	d := lab.StartPodContainerd(t, release)
	// Only the first is slow. containerd kills each after 10 s, so if all were, no client could remove the pod.
	wrapRunc(t, d, `case " $* " in *" delete "*) [ -e "$0.slept" ] || { : >"$0.slept"; /bin/sleep 11; } ;; esac`)
	lab.Must(t, readiness.WaitForRuntime(lab.Context(t), d.Endpoint(), append(options(readiness.WithFailFast(0)), opts...)...))
	noTestPods(t, d.Crictl())
}

func testSlowStart(t *testing.T, release string) {
	d := lab.StartPodContainerd(t, release)
	runc := wrapRunc(t, d, `case " $* " in *" create "*) : >"$0.called"; until [ -e "$0.go" ]; do /bin/sleep 0.2; done ;; esac`)
	defer lab.WriteFile(t, runc+".go", "")
	got := cancelPod(t, d, func() { lab.Run(t, "sh", "-ec", "until [ -e "+runc+".called ]; do sleep 0.1; done") })
	if got.Reason != readiness.ReasonNoAnswer || strings.Contains(got.Message+got.Hint, "pull") {
		t.Errorf("the image is present, so want NoAnswer and no word of a pull, got %s: %s; %s", got.Reason, got.Message, got.Hint)
	}
	lab.Contains(t, got.Message, "did not start the test pod in time")
}

func testStalledPull(t *testing.T) {
	pulling, began := context.WithCancel(lab.Context(t))
	defer began()
	d, _ := pullingFrom(t, lab.Containerd2, func(_ http.ResponseWriter, r *http.Request) {
		began()
		<-r.Context().Done()
	})
	got := cancelPod(t, d, func() { <-pulling.Done() })
	if got.Reason != readiness.ReasonSandboxImageUnavailable {
		t.Errorf("want SandboxImageUnavailable, got %s: %s", got.Reason, got.Message)
	}
}

// cancelPod ends a wait once awaitStart has returned.
func cancelPod(t *testing.T, d *lab.Daemon, awaitStart func()) readiness.Status {
	ctx, cancel := context.WithCancel(lab.Context(t))
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- readiness.WaitForRuntime(ctx, d.Endpoint(), readiness.WithTestPod()) }()
	awaitStart()
	cancel()
	var failure *readiness.Error
	if err := <-done; !errors.As(err, &failure) {
		t.Fatalf("want a failure, got: %v", err)
	}
	return failure.Status
}

func TestPodSurvivesASilentSSHLink(t *testing.T) {
	sshd := lab.StartSSHD(t)
	d := lab.StartPodContainerd(t, lab.Containerd2)
	link := lab.NewLink(t, 0)
	_, port, _ := strings.Cut(link.Address, ":")
	sshd.ConfigureClient("Port " + port)
	runc := d.Bin() + "/runc"
	lab.Run(t, "sh", "-ec", "mv "+runc+" "+runc+".real; "+holdRunc(runc))

	w := startWait(t, "ssh://alias"+d.Socket, readiness.WithTestPod())
	lab.Run(t, "sh", "-ec", "until [ -e "+runc+".called ]; do sleep 0.02; done")
	link.Freeze()
	lab.WriteFile(t, runc+".go", "")
	w.endsReady()
	if logins := len(link.Connections()); logins < 2 {
		t.Errorf("there were %d logins, want a second", logins)
	}
	noTestPods(t, d.Crictl())
	link.Drop() // the first bridge still holds a connection, which would keep containerd from stopping
}

func TestWatchTriesANewPodAfterASilentLink(t *testing.T) {
	d := lab.StartPodContainerd(t, lab.Containerd1)
	link := lab.NewLinkTo(t, "unix", d.Socket, 0)
	defer link.Drop()
	broken := false
	for s := range readiness.Watch(lab.Context(t), "tcp://"+link.Address, readiness.WithTestPod()) {
		switch {
		case s.Ready && broken:
			t.Fatal("it is ready without runc")
		case s.Ready:
			link.Freeze()
			d.Stop(syscall.SIGKILL)
			lab.Must(t, os.Remove(d.Bin()+"/runc"))
			d.Start()
			broken = true
		case s.Reason == readiness.ReasonSandboxFailed:
			lab.Contains(t, s.Message, `"runc": executable file not found`)
			return
		}
	}
	t.Error("no pod failed")
}

package testpod

import (
	"context"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/text"
)

// noContainer begins the caveat of a pod that passes on its sandbox alone.
const noContainer = "the test pod's sandbox ran, but no container was tried: "

// runContainer runs the sandbox's image once more, as a container. Removing the pod removes that too.
func (p *pod) runContainer(starting, ctx context.Context) *fault.Error {
	began := time.Now()
	image := p.status.Image
	p.config.LogDirectory = p.logDirectory()
	var id string
	startErr := p.sendStart(starting, ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		id, err = runtime.CreateContainer(ctx, p.id, p.config, containerConfig(p.id, p.config, image))
		if err != nil {
			return err
		}
		return runtime.StartContainer(ctx, id)
	})
	answer := criprobe.AsServerError(startErr)
	switch {
	case isNotImplemented(startErr):
		p.caveat = noContainer + trimRuntimeError(answer.Message)
		return nil
	case startErr != nil && (answer == nil || isTransient(answer)):
		return explainContainerFailure(p.daemon, startErr)
	}
	tooSlow := time.Since(p.startedAt) >= housekeepingPeriod*3/4
	watched := timeToLoad(time.Since(began))
	if startErr == nil {
		sleep(ctx, watched)
	}

	// No container starts in a sandbox that has ended, so a refusal counts only if the sandbox still runs.
	sandbox, err := p.sandboxState(ctx)
	switch {
	case err != nil:
		return explainWatchFailure(p.daemon, err)
	case sandbox == exited && time.Since(p.startedAt) < longestWatch:
		p.state = exited
		return sandboxExited(p.daemon)
	case startErr == nil:
		return p.checkContainer(ctx, id, watched, sandbox)
	case sandbox != running:
		return p.sandboxStopped(tooSlow)
	case id == "" && p.lacksImage(ctx, image):
		p.caveat = noContainer + "the runtime does not find the sandbox's image by the name that it gave"
	default:
		p.state = containerFailed
		return explainContainerFailure(p.daemon, startErr)
	}
	return nil
}

// checkContainer fails if a container that started has died by itself.
func (p *pod) checkContainer(ctx context.Context, id string, watched time.Duration, sandbox state) *fault.Error {
	status, err := p.stopAndAwaitExit(ctx, id, max(2*time.Second, 20*watched))
	died := p.diedByItself(status, watched)
	switch {
	case isNotImplemented(err), err == nil && status.State != criprobe.ContainerExited:
		p.caveat = "the test pod's container started, but the runtime did not show whether it kept running"
	case (died || err != nil) && sandbox != running:
		return p.sandboxStopped(false)
	case err != nil:
		return explainWatchFailure(p.daemon, err)
	case died:
		p.state = containerFailed
		words := trimRuntimeError(status.Reason + text.Suffix(status.Message))
		return fault.Newf(fault.ContainerFailed, "%s started a test pod, but its container exited at once with code %d%s", p.daemon.Title(), status.ExitCode, text.Suffix(words))
	}
	return nil
}

// stopAndAwaitExit returns the container's last status. A runtime reports an exit only once it has cleaned up, so a
// container that is said to run may be dead, and only how it ended is certain. The stop does not wait for that clean-up.
func (p *pod) stopAndAwaitExit(ctx context.Context, id string, cleanUpLimit time.Duration) (status criprobe.ContainerStatus, err error) {
	ctx, cancel := probe.WithLimit(ctx, removeLimit)
	defer cancel()
	for stillStopping := true; stillStopping; {
		stillStopping = p.stop(ctx, p.id)
	}
	for giveUpAt := time.Now().Add(cleanUpLimit); ; sleep(ctx, watchPause) {
		err = p.client.ask(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
			status, err = runtime.ContainerStatus(ctx, id)
			return err
		})
		if err != nil || status.State == criprobe.ContainerExited || time.Now().After(giveUpAt) {
			return status, err
		}
	}
}

// diedByItself takes the status of a container that was stopped after it had been watched for a while.
// A program that exits with 0 has run, and pause does so on a kubelet's SIGTERM.
func (p *pod) diedByItself(status criprobe.ContainerStatus, watched time.Duration) bool {
	const bySIGKILL, bySIGTERM = 137, 143
	if status.ExitCode == 0 {
		return false
	}
	endedBeforeTheStop := status.FinishedAt.Sub(status.StartedAt) < watched
	// containerd's stop is SIGKILL. CRI-O's is SIGTERM first, on which a program may exit with any code.
	notTheStopsCode := p.daemon.Runtime == criprobe.Containerd && status.ExitCode != bySIGKILL && status.ExitCode != bySIGTERM
	return endedBeforeTheStop || notTheStopsCode
}

// sandboxStopped is for a sandbox that ended, as a kubelet's housekeeping ends it, before a container was seen to run.
// That shows nothing, so the wait goes on, unless the node is so slow that a container hardly fits between two rounds.
func (p *pod) sandboxStopped(tooSlow bool) *fault.Error {
	const what = "the test pod's sandbox ran, but ended before a container was seen to run: a kubelet stops the pods that it does not know"
	p.state = stopped
	if !tooSlow {
		return fault.Newf(fault.PodStarting, what)
	}
	p.caveat = what
	return nil
}

// isNotImplemented reports whether the request itself is not served, as by a test's fake.
// containerd passes on the same code from a shim or a plugin, after saying what it failed to do.
func isNotImplemented(err error) bool {
	return criprobe.IsUnimplemented(err) && !strings.HasPrefix(criprobe.AsServerError(err).Message, "failed to ")
}

// logDirectory is the sandbox's own /dev/shm, which goes with the pod and takes the container's log with it.
//
// The container must have a log. A kubelet that removes a dead container deletes whatever matches its log path and "*".
// With no path, that is every file and symlink in the kubelet's working directory, such as /bin and /lib.
func (p *pod) logDirectory() string {
	for _, mount := range p.status.RuntimeSpec.Mounts {
		if mount.Destination == "/dev/shm" && strings.Contains(mount.Source, p.id) {
			return mount.Source
		}
	}
	return "/var/log"
}

// containerConfig has the security settings that a kubelet gives a container whose pod asks for none.
// With no user and no AppArmor profile, the runtime takes the image's user and its own default profile.
func containerConfig(podID string, pod *runtimeapi.PodSandboxConfig, image string) *runtimeapi.ContainerConfig {
	return &runtimeapi.ContainerConfig{
		Metadata: &runtimeapi.ContainerMetadata{Name: podName},
		Image:    &runtimeapi.ImageSpec{Image: image, UserSpecifiedImage: image},
		// Without these, a kubelet takes the container for part of a pod with no name and no UID.
		Labels: map[string]string{
			"io.kubernetes.container.name": podName,
			"io.kubernetes.pod.name":       podName,
			"io.kubernetes.pod.namespace":  podNamespace,
			"io.kubernetes.pod.uid":        pod.GetMetadata().GetUid(),
		},
		LogPath: podID + ".log",
		Linux: &runtimeapi.LinuxContainerConfig{SecurityContext: &runtimeapi.LinuxContainerSecurityContext{
			NamespaceOptions: &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE, Pid: runtimeapi.NamespaceMode_CONTAINER},
			Seccomp:          &runtimeapi.SecurityProfile{ProfileType: runtimeapi.SecurityProfile_Unconfined},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
				"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		}},
	}
}

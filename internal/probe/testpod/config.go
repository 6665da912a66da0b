package testpod

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/criconfig"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

const (
	podName      = "runtimewait-test-pod"
	podNamespace = "runtimewait"
	// ownerLabel tells one caller's pods from another's.
	ownerLabel = "runtimewait/owner"
	// lifetimeAnnotation says how long after its creation a pod can still be in use. An older one is a killed run's.
	lifetimeAnnotation = "runtimewait/lifetime"
)

func podConfig(owner, cgroupParent string, lifetime time.Duration) *runtimeapi.PodSandboxConfig {
	return &runtimeapi.PodSandboxConfig{
		Metadata:    &runtimeapi.PodSandboxMetadata{Name: podName, Namespace: podNamespace, Uid: strings.ToLower(rand.Text())},
		Labels:      map[string]string{criprobe.TestPodLabel: "true", ownerLabel: owner},
		Annotations: map[string]string{lifetimeAnnotation: lifetime.Round(time.Second).String()},
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			CgroupParent: cgroupParent,
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{
				// A CNI plugin such as Calico rejects a pod that the API server does not know.
				// The PID mode stays POD, unlike a kubelet's: with any other, CRI-O starts no sandbox process and names no image.
				NamespaceOptions: &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE},
				// A kubelet gives every sandbox this profile.
				Seccomp: &runtimeapi.SecurityProfile{ProfileType: runtimeapi.SecurityProfile_RuntimeDefault},
			},
		},
	}
}

// cgroupParent is empty for cgroupfs, where the runtime has a parent of its own. With systemd, runc needs a slice.
func (p *pod) cgroupParent(ctx context.Context) string {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	var driver string
	_ = p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) { // the config may tell instead
		driver, err = runtime.CgroupDriver(ctx)
		return err
	})
	if driver == "systemd" || driver == "" && p.runtimeConfig(ctx).UsesSystemd() {
		return "/system.slice"
	}
	return ""
}

// runtimeConfig returns the zero value if the runtime does not show its config.
func (p *pod) runtimeConfig(ctx context.Context) criconfig.Config {
	var config criconfig.Config
	err := p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) error {
		status, err := runtime.VerboseStatus(ctx)
		if err != nil {
			return err
		}
		config, err = criconfig.Parse(status.Info)
		return err
	})
	if err != nil {
		return criconfig.Config{}
	}
	return config
}

// lacksSandboxImage is the evidence that tells a failed or slow pull from another cause.
// containerd 2 does not name its sandbox image, but pins it. That no image is pinned is weaker evidence, and is used only after a timeout.
func (p *pod) lacksSandboxImage(ctx context.Context, timedOut bool) bool {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	name := p.runtimeConfig(ctx).SandboxImage
	if name != "" {
		return p.lacksImage(ctx, name)
	}
	if !timedOut || p.daemon.Runtime != criprobe.Containerd {
		return false
	}
	var images []*runtimeapi.Image
	err := p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		images, err = runtime.ListImages(ctx)
		return err
	})
	return err == nil && !slices.ContainsFunc(images, (*runtimeapi.Image).GetPinned)
}

// lacksImage reports false if the runtime does not say.
func (p *pod) lacksImage(ctx context.Context, name string) bool {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	var present bool
	err := p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		present, err = runtime.HasImage(ctx, name)
		return err
	})
	return err == nil && !present
}

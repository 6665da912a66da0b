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

// imageState is what the runtime says of its sandbox image.
type imageState int

const (
	imageUnknown imageState = iota
	imagePresent
	imageAbsent
	// imageLikelyAbsent is for containerd 2, which does not name its sandbox image but pins it. No image is pinned.
	imageLikelyAbsent
)

// findSandboxImage is the evidence that tells a failed or slow pull from another cause.
func (p *pod) findSandboxImage(ctx context.Context) imageState {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	name := p.runtimeConfig(ctx).SandboxImage
	found := imageUnknown
	_ = p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) { // on an error it stays unknown
		if name != "" {
			found, err = findImageByName(ctx, runtime, name)
		} else if p.daemon.Runtime == criprobe.Containerd {
			found, err = findPinnedImage(ctx, runtime)
		}
		return err
	})
	return found
}

func findImageByName(ctx context.Context, runtime criprobe.Client, name string) (imageState, error) {
	present, err := runtime.HasImage(ctx, name)
	switch {
	case err != nil:
		return imageUnknown, err
	case present:
		return imagePresent, nil
	}
	return imageAbsent, nil
}

// findPinnedImage never returns imagePresent, since a pinned image may be another one.
func findPinnedImage(ctx context.Context, runtime criprobe.Client) (imageState, error) {
	images, err := runtime.ListImages(ctx)
	if err != nil || slices.ContainsFunc(images, (*runtimeapi.Image).GetPinned) {
		return imageUnknown, err
	}
	return imageLikelyAbsent, nil
}

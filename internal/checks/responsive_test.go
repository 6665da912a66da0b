package checks

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func TestResponsive(t *testing.T) {
	docker := func(client, oldest, newest string) facts {
		return facts{Name: "docker", CgroupDriver: "systemd", ClientAPIVersion: client, MinAPIVersion: oldest, APIVersion: newest}
	}
	failing := func(runtime facts, err error) facts {
		runtime.Err = fmt.Errorf("wrapped: %w", err)
		return runtime
	}
	refusing := func(err error) facts {
		runtime := onSystemd
		runtime.FailedRequest, runtime.RequestErr = "ListContainers", err
		return runtime
	}
	lost, podman, overCRI := docker("", "", ""), docker("1.52", "1.24", "1.41"), onSystemd
	lost.LostContainerd, podman.Name, overCRI.ClientAPIVersion = true, "podman", "1.52"
	runScenarios(t, Responsive, map[string]scenario{
		"CRI":                            {Config{}, onSystemd, nil, Pass, "verbose CRI Status"},
		"an old crictl":                  {Config{}, throughOldCrictl(onSystemd), nil, Pass, "verbose CRI Status"},
		"Docker":                         {Config{}, docker("", "", ""), nil, Pass, "its info"},
		"Docker on Windows":              {Config{}, facts{Name: "docker", APIVersion: "1.41"}, nil, Pass, "its info"},
		"no facts":                       {Config{}, facts{Name: "containerd", Version: "2.1.0", PID: 7}, nil, Unknown, "no answer"},
		"CRI hangs":                      {Config{}, failing(onSystemd, context.DeadlineExceeded), nil, Fail, "Status request within 10 s"},
		"Docker hangs":                   {Config{}, failing(docker("", "", ""), context.DeadlineExceeded), nil, Fail, "dockerd's containerd"},
		"no such request":                {Config{}, failing(facts{Name: "containerd"}, errors.ErrUnsupported), nil, Unknown, "CRI socket"},
		"another error":                  {Config{}, failing(onSystemd, errors.New("denied")), nil, Unknown, "denied"},
		"a list fails":                   {Config{}, refusing(errors.New("disk error")), nil, Fail, "failed CRI ListContainers, which a kubelet needs: disk error"},
		"a list hangs":                   {Config{}, refusing(context.DeadlineExceeded), nil, Fail, "did not answer CRI ListContainers"},
		"crictl cannot be run":           {Config{}, refusing(fault.Newf(fault.Unreachable, "unexpected command")), nil, Unknown, "could not be sent"},
		"a lost containerd":              {Config{}, lost, nil, Fail, "cannot reach its containerd"},
		"a client too new":               {Config{}, docker("1.52", "1.12", "1.41"), nil, Fail, "is 1.52, but the newest API that docker serves is 1.41"},
		"a client too new, and an error": {Config{}, failing(docker("1.52", "", "1.41"), errors.New("denied")), nil, Fail, "1.52"},
		"a client too old":               {Config{}, docker("v1.9", "1.44", "1.52"), nil, Fail, "oldest API that docker serves is 1.44"},
		"the oldest client":              {Config{}, docker("1.44", "1.44", "1.52"), nil, Pass, "which it serves"},
		"the newest client":              {Config{}, docker("1.52", "", "1.52"), nil, Pass, "which it serves"},
		"an unknown range":               {Config{}, docker("1.40", "", "1.52"), nil, Unknown, "did not report"},
		"a client version that is none":  {Config{}, docker("latest", "1.12", "1.41"), nil, Unknown, "not a version"},
		"Podman":                         {Config{}, podman, nil, Pass, "its info"},
		"a client version and CRI":       {Config{}, overCRI, nil, Pass, "verbose CRI Status"},
	})
}

func TestChecksOfFilesRunWhenTheRuntimeHangs(t *testing.T) {
	hung := facts{Name: "docker", PID: 7, Err: context.DeadlineExceeded}
	runScenarios(t, MountPropagation, map[string]scenario{"mounts": {Config{SharedMounts: []string{"/run"}}, hung, nil, Pass, "/run is on a shared mount"}})
	runScenarios(t, CgroupLeak, map[string]scenario{"cgroups": {Config{}, hung, nil, Pass, "230 cgroups"}})
	runScenarios(t, KubeletSupport, map[string]scenario{"cgroup v1": {Config{KubeletVersion: "1.35"}, hung, onCgroupV1(kubeadmNode(nil)), Fail, "cgroup v1"}})
}

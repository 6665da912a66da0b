package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

func (s *toolSession) crictl(ctx context.Context, args ...string) (node.Output, error) {
	address := (&url.URL{Scheme: "unix", Path: s.path}).String()
	argv := []string{"crictl", "--runtime-endpoint", address, "--image-endpoint", address, "--timeout", s.timeout.String()}
	if !s.oldCrictl {
		// Its own retries would outlast the attempt, and so lose the cause.
		output, err := s.run(ctx, slices.Concat(argv, []string{"--max-retries=0"}, args)...)
		if s.oldCrictl = strings.Contains(output.Stderr+output.Stdout, "not defined: -max-retries"); !s.oldCrictl {
			return output, err
		}
	}
	return s.run(ctx, append(argv, args...)...)
}

func (s *toolSession) ctr(ctx context.Context, args ...string) (node.Output, error) {
	limit := s.timeout.String()
	return s.run(ctx, append([]string{"ctr", "--address", s.path, "--connect-timeout", limit, "--timeout", limit}, args...)...)
}

// endedByTimeout has the exit codes of GNU's timeout and of busybox's.
var endedByTimeout = []int{124, 143}

// docker has no timeout of its own, and would stay on the node for as long as the daemon is silent.
func (s *toolSession) docker(ctx context.Context, args ...string) (node.Output, error) {
	argv := append([]string{"docker", "--host", "unix://" + s.path}, args...)
	output, err := s.run(ctx, append([]string{"timeout", strconv.Itoa(max(int(s.timeout.Seconds()), 1))}, argv...)...)
	if output.NotFound("timeout") || strings.HasPrefix(output.Stderr, "timeout: ") {
		return s.run(ctx, argv...)
	}
	return output, err
}

// crictlInfo is the output of crictl info, which exits 0 whatever the conditions say.
type crictlInfo struct {
	Status            *struct{ Conditions []cri.Condition }
	Config, CNIConfig json.RawMessage
	LastCNILoadStatus string
}

func (s *toolSession) askCrictl(ctx context.Context) observation {
	output, err := s.crictl(ctx, "info", "--quiet")
	if err != nil {
		return faulty(err)
	}
	if info := jsonIn[crictlInfo](output); info.Status != nil {
		status := cri.Status{Conditions: info.Status.Conditions}
		if output, err := s.crictl(ctx, "version"); err == nil && output.Code == 0 {
			status.Runtime, status.Version = valueOf(output.Stdout, "RuntimeName:"), valueOf(output.Stdout, "RuntimeVersion:")
			status.APIVersion = valueOf(output.Stdout, "RuntimeApiVersion:")
		}
		return judgeStatus(status, s, s.needNetwork)
	}
	seen := s.explainFailure("crictl", output)
	switch kind := seen.fault.Kind; {
	case strings.Contains(output.Stderr+output.Stdout, notInitialized):
		return judgeCRIError(notInitialized)
	case kind == fault.ServerError && output.Code != 0:
		return judgeCRIError(text.LastLines(output.Stderr, 1))
	case kind == fault.FoundStranger, kind == fault.NoTool:
		// ctr cannot say that CRI is ready, but it can say why it is absent.
		if why := s.askPlugins(ctx); why.api != "" && (kind != fault.NoTool || why.fault.Kind != fault.FoundStranger) {
			return why
		}
	}
	return seen
}

func (s *toolSession) askCtr(ctx context.Context) observation {
	output, err := s.ctr(ctx, "version")
	if err != nil {
		return faulty(err)
	}
	_, server, _ := strings.Cut(output.Stdout, "Server:")
	if version := valueOf(server, "Version:"); version != "" && output.Code == 0 {
		return observation{api: Containerd, runtime: "containerd", version: version, session: s}
	}
	return s.explainFailure("ctr", output)
}

// askPlugins returns an observation with no API if ctr does not know.
func (s *toolSession) askPlugins(ctx context.Context) observation {
	containerd := s.askCtr(ctx)
	if !containerd.ready() {
		return containerd
	}
	output, err := s.ctr(ctx, "plugins", "ls", "--detailed", "type==io.containerd.grpc.v1,id==cri")
	if err != nil || output.Code != 0 {
		return observation{}
	}
	var plugins []cri.Plugin
	if id := valueOf(output.Stdout, "ID:"); id != "" {
		plugins = []cri.Plugin{{Type: valueOf(output.Stdout, "Type:"), ID: id, InitError: valueOf(output.Stdout, "Message:")}}
	}
	return judgePlugins(containerd.version, plugins)
}

func (s *toolSession) askDocker(ctx context.Context) observation {
	output, err := s.docker(ctx, "version", "--format", "{{json .Server}}")
	if err != nil {
		return faulty(err)
	}
	server := jsonIn[struct {
		Version, APIVersion string
		Components          []struct{ Name string }
	}](output)
	if server.APIVersion == "" {
		return s.explainFailure("docker", output)
	}
	seen := observation{api: Docker, runtime: "docker", version: server.Version, apiVersion: server.APIVersion, session: s}
	if len(server.Components) > 0 && strings.HasPrefix(server.Components[0].Name, "Podman") {
		seen.runtime = "podman"
	}
	return seen
}

func (s *toolSession) describeCRI(ctx context.Context, facts *preflight.Runtime) error {
	output, err := s.crictl(ctx, "info")
	info := jsonIn[crictlInfo](output)
	if info.Status == nil {
		return cmp.Or(err, errors.New("crictl info failed"))
	}
	addStatus(facts, cri.Status{
		Conditions: info.Status.Conditions,
		Info:       map[string]string{"config": string(info.Config), "cniconfig": string(info.CNIConfig), "lastCNILoadStatus": info.LastCNILoadStatus},
	})
	output, err = s.crictl(ctx, "runtime-config")
	if output.Code == 0 {
		facts.CgroupDriver = strings.ToLower(valueOf(output.Stdout, "cgroup driver:"))
	} else if said := output.Stderr + output.Stdout; !strings.Contains(said, "Unimplemented") && !strings.Contains(said, "No help topic") {
		return errors.New("crictl runtime-config failed: " + text.LastLines(output.Stderr, 1))
	}
	return err
}

// jsonIn decodes the object that a successful command printed, after any warnings. Without one it returns the zero value.
func jsonIn[T any](output node.Output) T {
	var value, none T
	start := strings.Index("\n"+output.Stdout, "\n{")
	if output.Code != 0 || start < 0 || json.NewDecoder(strings.NewReader(output.Stdout[start:])).Decode(&value) != nil {
		return none
	}
	return value
}

// valueOf returns the rest of the first line that begins with label.
func valueOf(listing, label string) string {
	for line := range strings.Lines(listing) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), label); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

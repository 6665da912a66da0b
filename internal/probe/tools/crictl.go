package tools

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

func (s *session) crictlCommand(timeout time.Duration, args ...string) []string {
	address := (&url.URL{Scheme: "unix", Path: s.path}).String()
	argv := []string{"crictl", "--runtime-endpoint", address, "--image-endpoint", address, "--timeout", timeout.String()}
	if !s.tools.oldCrictl {
		argv = append(argv, "--max-retries=0") // its own retries would outlast the attempt, and so lose the cause
	}
	return slices.Concat(argv, args)
}

func (s *session) crictl(ctx context.Context, args ...string) (node.Output, error) {
	output, err := s.run(ctx, s.crictlCommand(toolTimeout(ctx), args...)...)
	if !s.tools.oldCrictl && strings.Contains(output.Stderr+output.Stdout, "not defined: -max-retries") {
		s.tools.oldCrictl = true
		return s.crictl(ctx, args...)
	}
	return output, err
}

func (s *session) ctr(ctx context.Context, args ...string) (node.Output, error) {
	limit := toolTimeout(ctx).String()
	return s.run(ctx, append([]string{"ctr", "--address", s.path, "--connect-timeout", limit, "--timeout", limit}, args...)...)
}

// crictlInfo is the output of crictl info, which exits 0 whatever the conditions say.
type crictlInfo struct {
	Status            *struct{ Conditions []probe.Condition }
	Config, CNIConfig json.RawMessage
	LastCNILoadStatus string
}

// probeCrictl does not try ImageFsInfo, since no command of crictl calls both that and Status.
func (s *session) probeCrictl(ctx context.Context) probe.Result {
	output, err := s.crictl(ctx, "info", "--quiet")
	if err != nil {
		return probe.Failure(err)
	}
	info := jsonIn[crictlInfo](output)
	if info.Status != nil {
		status, err := s.crictlVersion(ctx)
		if err != nil {
			status.Failed = &criprobe.CallError{Method: "Version", Err: err}
		}
		status.Conditions = info.Status.Conditions
		result, err := criprobe.JudgeStatus(ctx, s, status, s.tools.NetworkReady)
		if err != nil {
			return probe.Failure(err)
		}
		return result
	}
	result := s.explainFailure("crictl", output)
	kind := result.Fault.Kind
	switch {
	case strings.Contains(output.Stderr+output.Stdout, criprobe.NotInitialized):
		return criprobe.JudgeError(criprobe.NotInitialized)
	case kind == fault.ServerError && output.Code != 0:
		return criprobe.JudgeError(toolError(output))
	case kind == fault.UnknownServer, kind == fault.NoTool:
		// ctr cannot say that CRI is ready, but it can say why it is absent.
		why := s.probePlugins(ctx)
		onlyLacksCrictl := kind == fault.NoTool && fault.Has(why.Fault, fault.OtherCRIVersion)
		if why.Answered() && !onlyLacksCrictl {
			return why
		}
	}
	return result
}

// crictlVersion returns no name and no error if the command itself is refused, as by a caller's exec function that allows only crictl info.
func (s *session) crictlVersion(ctx context.Context) (criprobe.Status, error) {
	output, err := s.crictl(ctx, "version")
	if err != nil && ctx.Err() != nil {
		return criprobe.Status{}, err
	}
	if err != nil {
		return criprobe.Status{}, nil
	}
	if output.Code != 0 {
		return criprobe.Status{}, s.versionFailure(output)
	}
	status := criprobe.Status{Runtime: valueOf(output.Stdout, "RuntimeName:"), Version: valueOf(output.Stdout, "RuntimeVersion:")}
	// crictl 1.23 and older use v1alpha2 even where v1 is served, so only v1 says anything about the runtime.
	if valueOf(output.Stdout, "RuntimeApiVersion:") == "v1" {
		status.APIVersion = "v1"
	}
	return status, nil
}

// versionFailure is nil if the runtime does not implement Version, or the command did not get as far as the socket.
func (s *session) versionFailure(output node.Output) error {
	failure := s.explainFailure("crictl", output).Fault
	switch failure.Kind {
	case fault.UnknownServer, fault.Unreachable, fault.NoTool:
		return nil
	case fault.ServerError:
		return &criprobe.ServerError{Code: codes.Unknown, Message: toolError(output)}
	}
	return failure
}

func (s *session) probeCtr(ctx context.Context) probe.Result {
	output, err := s.ctr(ctx, "version")
	if err != nil {
		return probe.Failure(err)
	}
	_, server, _ := strings.Cut(output.Stdout, "Server:")
	if version := valueOf(server, "Version:"); version != "" && output.Code == 0 {
		return probe.Result{API: runtimes.Containerd, Runtime: "containerd", Version: version}
	}
	return s.explainFailure("ctr", output)
}

// probePlugins returns a result with no API if ctr does not know.
func (s *session) probePlugins(ctx context.Context) probe.Result {
	containerd := s.probeCtr(ctx)
	if !containerd.Answered() {
		return containerd
	}
	output, err := s.ctr(ctx, "plugins", "ls", "--detailed")
	if err != nil || output.Code != 0 {
		return probe.Result{}
	}
	var plugins []criprobe.Plugin
	for _, entry := range strings.Split("\n"+output.Stdout, "\nType:")[1:] {
		plugins = append(plugins, criprobe.Plugin{Type: valueOf("Type:"+entry, "Type:"), ID: valueOf(entry, "ID:"), InitError: valueOf(entry, "Message:")})
	}
	return criprobe.JudgePlugins(containerd.Version, plugins)
}

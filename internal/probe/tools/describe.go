package tools

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

func (s *session) Describe(ctx context.Context, facts *probe.Facts) error {
	switch s.api {
	case runtimes.CRI:
		return criprobe.Describe(ctx, s, facts)
	case runtimes.Docker:
		return probe.WithinResponseTimeout(ctx, func(ctx context.Context) error { return s.describeDocker(ctx, facts) })
	}
	return errors.ErrUnsupported
}

func (s *session) VerboseStatus(ctx context.Context) (criprobe.Status, error) {
	output, err := s.crictl(ctx, "info")
	if err != nil {
		return criprobe.Status{}, err
	}
	info := jsonIn[crictlInfo](output)
	if info.Status == nil {
		return criprobe.Status{}, s.explainFailure("crictl", output).Fault
	}
	return criprobe.Status{
		Conditions: info.Status.Conditions,
		Info:       map[string]string{"config": string(info.Config), "cniconfig": string(info.CNIConfig), "lastCNILoadStatus": info.LastCNILoadStatus},
	}, nil
}

func (s *session) CgroupDriver(ctx context.Context) (string, error) {
	output, err := s.crictl(ctx, "runtime-config")
	switch {
	case err != nil:
		return "", err
	case output.Code == 0:
		return strings.ToLower(valueOf(output.Stdout, "cgroup driver:")), nil
	case text.ContainsAny(output.Stderr+output.Stdout, "Unimplemented", "No help topic"):
		return "", nil
	}
	return "", s.crictlError(output, nil)
}

func (s *session) ListNoPods(ctx context.Context) error {
	return s.crictlError(s.crictl(ctx, "pods", "--quiet", "--label", criprobe.UnusedLabel+"=true"))
}

func (s *session) ListNoContainers(ctx context.Context) error {
	return s.crictlError(s.crictl(ctx, "ps", "--quiet", "--label", criprobe.UnusedLabel+"=true"))
}

func (s *session) describeDocker(ctx context.Context, facts *probe.Facts) error {
	output, err := s.docker(ctx, "info", "--format", "{{json .}}")
	info := jsonIn[ping.Info](output)
	switch {
	case err != nil:
		return err
	case slices.Contains(endedByTimeout, output.Code):
		return context.DeadlineExceeded
	case info.ServerVersion == "":
		return errors.New("docker info failed")
	}
	info.AddTo(facts)
	return nil
}

package readiness_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestImportedModules makes each module that an importer would link a decision.
func TestImportedModules(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".", "./readinesstest")
	list.Env = append(slices.Clone(outsideEnvironment), "GOOS=linux")
	output, err := list.Output()
	must(t, err)
	got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
	want := []string{
		"github.com/cenkalti/backoff/v4",
		"github.com/cespare/xxhash/v2",
		"github.com/containerd/containerd/api",
		"github.com/containerd/errdefs",
		"github.com/containerd/errdefs/pkg",
		"github.com/containerd/log",
		"github.com/containerd/ttrpc",
		"github.com/coreos/go-systemd/v22",
		"github.com/distribution/reference",
		"github.com/docker/go-connections",
		"github.com/docker/go-units",
		"github.com/felixge/httpsnoop",
		"github.com/fsnotify/fsnotify",
		"github.com/go-logr/logr",
		"github.com/go-logr/stdr",
		"github.com/moby/docker-image-spec",
		"github.com/moby/moby/api",
		"github.com/moby/moby/client",
		"github.com/opencontainers/go-digest",
		"github.com/opencontainers/image-spec",
		"github.com/sirupsen/logrus",
		"go.opentelemetry.io/auto/sdk",
		"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp",
		"go.opentelemetry.io/otel",
		"go.opentelemetry.io/otel/metric",
		"go.opentelemetry.io/otel/trace",
		"go.yaml.in/yaml/v3",
		"golang.org/x/net",
		"golang.org/x/sys",
		"golang.org/x/text",
		"google.golang.org/genproto/googleapis/rpc",
		"google.golang.org/grpc",
		"google.golang.org/protobuf",
		"k8s.io/cri-api",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// outsideEnvironment is from before the sandbox hid the home, where Go's caches are.
var outsideEnvironment = exec.Command("go").Environ()

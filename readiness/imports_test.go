package readiness_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// linkedModules returns those that an importer of the packages links.
func linkedModules(t *testing.T, packages ...string) []string {
	list := exec.Command("go", append([]string{"list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}, packages...)...)
	list.Env = append(slices.Clone(outsideEnvironment), "GOOS=linux")
	output, err := list.Output()
	must(t, err)
	return slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
}

// TestImportedModules makes each module that an importer would link a decision.
func TestImportedModules(t *testing.T) {
	t.Parallel()
	everyFront := []string{
		"github.com/cenkalti/backoff/v4",
		"github.com/fsnotify/fsnotify",
		"github.com/opencontainers/go-digest",
		"github.com/opencontainers/image-spec",
		"golang.org/x/net",
		"golang.org/x/sys",
		"golang.org/x/text",
	}
	forCRI := []string{
		"github.com/containerd/containerd/api",
		"github.com/containerd/log",
		"github.com/containerd/ttrpc",
		"github.com/sirupsen/logrus",
		"google.golang.org/genproto/googleapis/rpc",
		"google.golang.org/grpc",
		"google.golang.org/protobuf",
		"k8s.io/cri-api",
	}
	forDocker := []string{
		"github.com/cespare/xxhash/v2",
		"github.com/containerd/errdefs",
		"github.com/containerd/errdefs/pkg",
		"github.com/distribution/reference",
		"github.com/docker/go-connections",
		"github.com/docker/go-units",
		"github.com/felixge/httpsnoop",
		"github.com/go-logr/logr",
		"github.com/go-logr/stdr",
		"github.com/moby/docker-image-spec",
		"github.com/moby/moby/api",
		"github.com/moby/moby/client",
		"go.opentelemetry.io/auto/sdk",
		"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp",
		"go.opentelemetry.io/otel",
		"go.opentelemetry.io/otel/metric",
		"go.opentelemetry.io/otel/trace",
	}
	forPreflight := []string{"github.com/coreos/go-systemd/v22", "go.yaml.in/yaml/v3"}
	for packages, want := range map[string][]string{
		"../cri":            slices.Concat(everyFront, forCRI),
		"../dockerapi":      slices.Concat(everyFront, forDocker),
		". ./readinesstest": slices.Concat(everyFront, forCRI, forDocker, forPreflight),
	} {
		slices.Sort(want)
		if diff := cmp.Diff(want, linkedModules(t, strings.Fields(packages)...)); diff != "" {
			t.Errorf("%s:\n%s", packages, diff)
		}
	}
}

// outsideEnvironment is from before TestMain hid the home, where Go's caches are.
var outsideEnvironment = exec.Command("go").Environ()

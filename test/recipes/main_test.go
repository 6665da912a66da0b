// Package recipes runs the recipes of docs/recipes.md, taken from the page, on healthy and broken runtimes.
// The page's Go is in compiled files, as test/importers checks, and is run where those are.
package recipes

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMain(m *testing.M) {
	lab.Suite{
		Prepare: func(shared string) error { return lab.Build(lab.Checkout(), shared+"/bin/", "./examples/daemon") },
		Slowest: []string{"TestProvisioning", "TestKubeletDropIn"},
	}.Main(m)
}

// recipe returns the first block of code under one of the page's headings.
func recipe(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile(lab.Checkout() + "/docs/recipes.md")
	lab.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	parts := strings.Split(section, "```")
	if len(parts) < 3 {
		t.Fatalf("the page has no code under the heading %q", heading)
	}
	_, code, _ := strings.Cut(parts[1], "\n")
	return code
}

func yamlRecipe[T any](t *testing.T, heading string) T {
	t.Helper()
	var parsed T
	lab.Must(t, yaml.Unmarshal([]byte(recipe(t, heading)), &parsed))
	return parsed
}

// impatient makes a recipe give up on a permanent fault at once, where it would wait for its timeout.
func impatient(recipe string) string {
	return strings.ReplaceAll(recipe, "runtimewait -", "runtimewait --fail-fast 0 -")
}

// fails checks that a program fails, and that it says why and what to do.
func fails(t *testing.T, argv []string, words ...string) {
	t.Helper()
	output, code := lab.Try(argv...)
	if code == 0 {
		t.Errorf("%q succeeded:\n%s", argv, output)
	}
	lab.Contains(t, output, words...)
}

// withoutCRI is the line of containerd's config that breaks a runtime for good.
const withoutCRI = `disabled_plugins = ["io.containerd.grpc.v1.cri"]`

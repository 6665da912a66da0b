// Package release tests what is shipped, from outside the checkout.
package release

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

const version = "v0.9.9" // as in install.sh

func TestMain(m *testing.M) {
	lab.Suite{Prepare: func(shared string) error {
		if output, err := exec.Command("bash", "install.sh", lab.Checkout(), shared).CombinedOutput(); err != nil {
			return fmt.Errorf("install.sh: %w\n%s", err, output)
		}
		return nil
	}}.Main(m)
}

func installed(path string) string { return filepath.Join(lab.Shared(), path) }

// waitsForContainerd checks that a program is still running without containerd, and succeeds with it.
func waitsForContainerd(t *testing.T, argv ...string) {
	containerd := lab.Containerd(t, lab.Containerd2, "")
	containerd.Socket = "/run/containerd/containerd.sock"
	containerd.Configure("")
	failure := make(chan string, 1)
	go func() {
		if output, code := lab.Try(argv...); code != 0 {
			failure <- fmt.Sprintf("exit %d: %s", code, output)
		}
		close(failure)
	}()
	select {
	case output := <-failure:
		t.Fatalf("it did not wait: %s", output)
	case <-time.After(time.Second):
	}
	containerd.Launch()
	if output, failed := <-failure; failed {
		t.Error(output)
	}
}

func TestInstalledPrograms(t *testing.T) {
	for _, source := range []string{"git", "archive"} {
		t.Run("the library from "+source, func(t *testing.T) { waitsForContainerd(t, installed(source+"/importer")) })
		t.Run("the command from "+source, func(t *testing.T) {
			waitsForContainerd(t, installed(source+"/runtimewait"))
			if got := lab.Run(t, installed(source+"/runtimewait"), "--version"); got != "runtimewait "+version {
				t.Errorf("--version gives %q", got)
			}
		})
	}
}

func TestDist(t *testing.T) {
	sums := lab.Run(t, "sh", "-ec", `cd "$0"; sha256sum --check SHA256SUMS`, installed("dist"))
	platforms := strings.Fields(os.Getenv("RUNTIMEWAIT_PLATFORMS"))
	if len(platforms) == 0 {
		platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	}
	for _, platform := range platforms {
		lab.Contains(t, sums, strings.ReplaceAll(platform, "/", "_")+".tar.gz: OK")
	}
	binary, err := elf.Open(installed("archive/runtimewait"))
	lab.Must(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	built := lab.Run(t, "cat", installed("archive/modules"))
	for module := range strings.Lines(lab.Run(t, "cat", installed("archive/newest"))) {
		lab.Contains(t, built, strings.TrimSpace(module))
	}
}

func TestTheImageAsAnInitContainer(t *testing.T) {
	docker := lab.Dockerd(t).Start()
	lab.Run(t, docker.Docker("load", "--input", installed("dist/runtimewait_"+version+"_image_"+runtime.GOARCH+".tar.gz"))...)
	waitsForContainerd(t, docker.Docker("run", "--rm", "--pull", "never", "--network", "none", "--read-only", "--cap-drop", "ALL",
		"--volume", "/run/containerd:/run/containerd:ro", "runtimewait:"+version, "--api", "cri")...)
}

func TestClusterAPIsVersionsDoNotRise(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile(installed("provider/" + name))
		lab.Must(t, err)
		return string(content)
	}
	before, after := read("before"), read("after")
	lab.Contains(t, before, "sigs.k8s.io/cluster-api v1.14.0\n", "google.golang.org/grpc ", "go 1.26.0\n")
	lab.Contains(t, after, "github.com/runtimewait/runtimewait "+version, "github.com/moby/moby/client ", "go 1.26.0\n")
	required := "\n" + read("required")
	for linked := range strings.Lines(after) {
		if module, _, _ := strings.Cut(linked, " "); strings.Contains(required, "\n"+module+" ") && !strings.Contains(required, "\n"+linked) {
			t.Errorf("cluster-api's version has risen to %s", linked)
		}
	}
}

func TestAPIDiff(t *testing.T) {
	report := lab.Run(t, "cat", installed("apidiff"))
	lab.Contains(t, report, "The API is the same as in HEAD.\nexit 0", "WithoutFailFast: removed", "exit 2")
}

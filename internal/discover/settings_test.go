package discover

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var crictlConfigs = []string{
	"runtime-endpoint: unix:///run/x.sock",
	"\ufeffruntime-endpoint: unix:///run/x.sock\r\ntimeout: 2\r\n",
	"---\n# mine\nfuture-key: [1, 2]\nruntime-endpoint: \"unix:///run/x.sock\" # containerd\n",
	"runtime-endpoint: unix:///run/old.sock\n'runtime-endpoint':   '/run/x.sock'  \n",
	`{"runtime-endpoint": "unix:///run/x.sock"}`,
}

func TestCrictlConfigAsPeopleSaveIt(t *testing.T) {
	for _, content := range crictlConfigs {
		t.Setenv("CRI_CONFIG_FILE", write(t, content))
		if got, err := crictlConfig(ProcessEnv(""), nil); err != nil || got == nil || got.Endpoint.Path != "/run/x.sock" {
			t.Errorf("%q gives %+v, %v", content, got, err)
		}
	}
	for _, content := range []string{"", "# nothing\n", "runtime-endpoint: \"\"\n", "runtime-endpoint:\ndebug: true\n"} {
		t.Setenv("CRI_CONFIG_FILE", write(t, content))
		if got, err := crictlConfig(ProcessEnv(""), nil); got != nil || err != nil {
			t.Errorf("%q gives %+v, %v", content, got, err)
		}
	}
}

func TestABrokenFileIsNamedWithItsLine(t *testing.T) {
	for content, line := range map[string]string{
		"timeout: 2\ndebug: true\n  runtime-endpoint: x\n": "line 3",
		"runtime-endpoint:unix:///run/x.sock\n":            "line 1",
		"\nruntime-endpoint: [a, b]\n":                     "line 2",
		"\n\nruntime-endpoint: unix://run/x.sock\n":        "line 3",
	} {
		path := write(t, content)
		t.Setenv("CRI_CONFIG_FILE", path)
		if _, err := crictlConfig(ProcessEnv(""), nil); err == nil || !strings.Contains(err.Error(), path+": "+line) {
			t.Errorf("%q gives %v", content, err)
		}
	}
	path := write(t, "{\r\n\"auth\": \"hunter2\",\r\n\"currentContext\" \"x\"\r\n}")
	if _, err := readJSON[struct{}](path); err == nil || !strings.Contains(err.Error(), path+": line 3") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

// Each was tried on the docker CLI 20.10 and 28.
func TestConfigJSONAsTheDockerCLIReadsIt(t *testing.T) {
	for content, want := range map[string]struct {
		context string
		ignored bool
	}{
		"{\r\n\"currentContext\": \"x\"\r\n}\r\n": {"x", false},
		`{"currentContext": "x"} and more`:        {"x", false},
		"":                                        {"", false},
		"\ufeff" + `{"currentContext": "x"}`:      {"", true},
		"// mine\n" + `{"currentContext": "x"}`:   {"", true},
		`{"currentContext": "x"`:                  {"", true},
	} {
		dir := t.TempDir()
		t.Setenv("DOCKER_CONFIG", dir)
		if err := os.Rename(write(t, content), filepath.Join(dir, "config.json")); err != nil {
			t.Fatal(err)
		}
		_, err := dockerCurrentContext(ProcessEnv(""), nil)
		if fault.Is(err, fault.SettingMissing) != (want.context != "") || errors.As(err, new(passedOver)) != want.ignored {
			t.Errorf("%q gives %v", content, err)
		}
	}
}

func TestContainerHostAsPodmanReadsIt(t *testing.T) {
	for value, want := range map[string]string{
		"unix://run/podman/podman.sock":                      "unix:///run/podman/podman.sock",
		"ssh://core@h:22/run/podman/podman.sock?secure=True": "ssh://core@h:22/run/podman/podman.sock",
	} {
		t.Setenv("CONTAINER_HOST", value)
		if got, err := podmanVariable(ProcessEnv(""), nil); err != nil || got.Endpoint.String() != want {
			t.Errorf("%q gives %+v, %v", value, got, err)
		}
	}
}

func TestOnlyTheSocketInANodesCrictlConfigCounts(t *testing.T) {
	for _, content := range crictlConfigs {
		if got := OnNode("", NodeSettings{CrictlYAML: content}); got.API != runtimes.CRI || len(got.Candidates()) != 1 || got.Candidates()[0].Path != "/run/x.sock" {
			t.Errorf("%q gives %+v", content, got)
		}
		if got := OnNode(runtimes.Docker, NodeSettings{CrictlYAML: content}); got.Named != nil {
			t.Errorf("for Docker, %q gives %+v", content, got.Named)
		}
	}
	for _, settings := range []NodeSettings{
		{CrictlForbidden: true}, {CrictlYAML: "a: b: c"}, {CrictlYAML: "runtime-endpoint: tcp://a:1"}, {DockerContext: "far", DockerHost: "ssh"},
	} {
		if unusable := OnNode("", settings); unusable.Named != nil || unusable.Problem != nil || len(unusable.PassedOver) != 1 {
			t.Errorf("want the file passed over, got %+v", unusable)
		}
	}
}

func TestANodesDockerContextComesAfterItsCrictlConfig(t *testing.T) {
	context := NodeSettings{DockerContext: "rootless", DockerHost: "unix:///run/user/1000/docker.sock"}
	both := context
	both.CrictlYAML = "runtime-endpoint: /run/x.sock"
	for _, c := range []struct {
		api      string
		settings NodeSettings
		want     string
	}{
		{"", context, "docker /run/user/1000/docker.sock"},
		{"", both, "cri /run/x.sock"},
		{runtimes.Docker, both, "docker /run/user/1000/docker.sock"},
		{runtimes.CRI, context, "cri /run/containerd/containerd.sock"},
		{runtimes.Docker, NodeSettings{DockerContext: "default"}, "docker /var/run/docker.sock"},
	} {
		choice := OnNode(c.api, c.settings)
		if got := choice.API + " " + choice.Candidates()[0].Path; got != c.want || choice.Problem != nil {
			t.Errorf("for the API %q, %+v gives %s and %v, want %s", c.api, c.settings, got, choice.Problem, c.want)
		}
	}
}

func TestDockerHostAsTheCLIReadsIt(t *testing.T) {
	for value, want := range map[string]string{"docker": "tcp://docker:2375", "tcp://docker": "tcp://docker:2375", "tcp://": "tcp://localhost:2375", "ssh://me@h": "ssh://me@h"} {
		if got, err := parseDockerHost(value); err != nil || got.String() != want {
			t.Errorf("%q gives %q, %v", value, got, err)
		}
	}
}

func FuzzCrictlConfig(f *testing.F) {
	for _, content := range crictlConfigs {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, line, err := valueInCrictlConfig(data, "runtime-endpoint"); err != nil && !strings.HasPrefix(err.Error(), "line ") || value != "" && line < 1 {
			t.Errorf("got %q on line %d, %v", value, line, err)
		}
	})
}

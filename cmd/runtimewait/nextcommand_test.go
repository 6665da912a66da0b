//go:build unix

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/internal/testutil/testmachine"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// nextCase is a command line in which ROOT stands for the test's root. A word with "=" before the first flag is a variable.
type nextCase struct {
	line  string
	code  int
	words string
}

// enterRoot makes a root, which is also the working directory, with programs that print their stdin.
func enterRoot(t *testing.T) string {
	root := testenv.Root(t)
	t.Chdir(root)
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	for _, name := range []string{"kubeadm", "docker", "ctr", "podman"} {
		testenv.WriteFile(t, root+"/bin/"+name, "#!/bin/sh\necho ran with \"$(cat)\"\n")
	}
	return root
}

func runNextCases(t *testing.T, root, stdin string, cases []nextCase) {
	t.Helper()
	for _, c := range cases {
		args := strings.Fields(strings.ReplaceAll(c.line, "ROOT", root))
		var variables []string
		for strings.Contains(args[0], "=") && !strings.HasPrefix(args[0], "-") {
			variables = append(variables, args[0])
			args = args[1:]
		}
		cmd := command(t, append([]string{"--once"}, args...)...)
		cmd.Env = append(cmd.Env, variables...)
		cmd.Stdin = strings.NewReader(stdin)
		output, _ := cmd.CombinedOutput() // the code says it
		got := strings.ReplaceAll(string(output), root, "ROOT")
		if code := cmd.ProcessState.ExitCode(); code != c.code || !strings.Contains(got, c.words) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: want %d and %q, got %d and:\n%s", c.line, c.code, c.words, code, got)
		}
		if strings.Contains(got, "warning:") != strings.Contains(c.words, "warning:") {
			t.Errorf("%s: a warning is not what was expected:\n%s", c.line, got)
		}
	}
}

func kubeadmConfig(kind, socket string) string {
	return fmt.Sprintf("apiVersion: kubeadm.k8s.io/v1beta4\nkind: %s\ncertificateKey: hunter2\nnodeRegistration: {criSocket: %q}\n", kind, socket)
}

func TestBeforeKubeadm(t *testing.T) {
	root := enterRoot(t)
	for _, socket := range []string{"/run/containerd/containerd.sock", "/live.sock"} {
		readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + socket, CgroupDriver: "systemd"})
	}
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: root + "/var/run/docker.sock"})
	late := kubeadmConfig("InitConfiguration", root+"/late.sock")
	live := kubeadmConfig("InitConfiguration", "unix://"+root+"/live.sock")
	for name, content := range map[string]string{
		"late.yaml": late, "live.yaml": live, "silent.yaml": kubeadmConfig("InitConfiguration", ""),
		"both.yaml":     live + "---\n" + kubeadmConfig("JoinConfiguration", root+"/late.sock"),
		"split.yaml":    strings.Replace(live, "{", "{kubeletExtraArgs: [{name: container-runtime-endpoint, value: /kubelet.sock}], ", 1),
		"broken.yaml":   late + "token: hunter2: x\n",
		"large.yaml":    live + strings.Repeat("#", 1<<20),
		"cgroupfs.yaml": live + "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncgroupDriver: cgroupfs\n",
	} {
		testenv.WriteFile(t, root+"/"+name, content)
	}
	if err := syscall.Mkfifo(root+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	const waits, ran, checks = "ROOT/late.sock does not exist", "ran with", "--preflight --kubelet-version 1.30 "
	runNextCases(t, root, strings.ReplaceAll(late, "hunter2", "echoed"), []nextCase{
		{"-- kubeadm init --config late.yaml", 1, waits},
		{"-- ROOT/bin/kubeadm -v 5 --config=late.yaml init --upload-certs", 1, waits},
		{"-- kubeadm -v5 init --config live.yaml --ignore-preflight-errors all --config late.yaml", 1, waits},
		{"-- kubeadm init phase preflight --config late.yaml", 1, waits},
		{"-- kubeadm join host:6443 --token hunter2 --control-plane --cri-socket ROOT/late.sock", 1, waits},
		{"-- kubeadm --skip-headers init --config late.yaml", 1, waits},
		{"-- kubeadm join --config both.yaml", 1, waits},
		{"--kubeadm-config both.yaml -- kubeadm join", 1, waits},
		{"--kubeadm-config late.yaml", 1, waits},
		{"--kubeadm-config /dev/stdin", 1, waits},
		{"-- kubeadm init --config both.yaml", 0, "unix://ROOT/live.sock"},
		{"-- kubeadm init --cri-socket=unix://ROOT/var/run/docker.sock", 1, "WrongProtocol"},

		// kubeadm reads none of the settings that auto does.
		{"CONTAINER_RUNTIME_ENDPOINT=ROOT/late.sock -- kubeadm init", 0, "containerd.sock"},
		{"DOCKER_HOST=unix://ROOT/var/run/docker.sock -- kubeadm init --config silent.yaml", 0, "containerd.sock"},

		{"-- env kubeadm init --config late.yaml", 1, waits},
		{"-- kubeadm init phase certs all --config late.yaml", 1, waits},

		{"./live.sock -- kubeadm init --config live.yaml", 0, ran},
		{"./live.sock ./var/run/docker.sock -- kubeadm init --config live.yaml", 0, ran},
		{"ROOT/live.sock -- kubeadm init --config late.yaml", 0, "warning: the endpoint is unix://ROOT/live.sock as given, but kubeadm will use unix://ROOT/late.sock (criSocket in late.yaml)"},
		{"./var/run/docker.sock -- kubeadm init", 0, "warning: the endpoint is ./var/run/docker.sock as given, but kubeadm has no criSocket"},
		{"--api docker -- kubeadm init --config late.yaml", 0, "warning: the API is docker as given, but kubeadm needs cri"},
		{"--kubeadm-config live.yaml -- kubeadm init --config late.yaml", 0, "warning: --kubeadm-config gives unix://ROOT/live.sock, but kubeadm will use unix://ROOT/late.sock"},
		{"-- kubeadm init --config late.yaml --cri-socket ROOT/live.sock", 0, "warning: kubeadm's --cri-socket is unix://ROOT/live.sock, but criSocket in late.yaml is unix://ROOT/late.sock"},

		{"-- kubeadm init --config split.yaml", 0, "warning: the kubelet will use unix:///kubelet.sock (kubeletExtraArgs in split.yaml), but the wait is for kubeadm's socket, unix://ROOT/live.sock"},

		{"--kubeadm-config broken.yaml", 2, "broken.yaml: line 5"},
		{"--kubeadm-config broken.yaml", 2, "kubeadm config validate"},
		{"--json --kubeadm-config absent.yaml", 2, `"InvalidOption"`},
		{"--kubeadm-config large.yaml", 2, "limit of 1 MiB"},
		{"--kubeadm-config /dev/zero", 2, "limit of 1 MiB"},
		{"--kubeadm-config=", 2, "is empty"},
		{"--kubeadm-config /dev/stdin -- kubeadm init --config=/dev/stdin", 2, "can be read only once"},
		{"-t 0.1 --kubeadm-config fifo", 1, "warning: reading the files"},
		{"-- kubeadm init --config broken.yaml", 0, "warning: kubeadm's config is not used: broken.yaml: line 5"},
		{"-- kubeadm init --config absent.yaml", 1, "kubeadm's --config names absent.yaml, which does not exist"},
		{"-- kubeadm init --config fifo", 0, "warning: kubeadm's config is not used: fifo is not a regular file"},
		{"CONTAINER_RUNTIME_ENDPOINT=ROOT/live.sock -- kubeadm init --config fifo", 0, "warning: kubeadm's config"},

		{checks + "-- kubeadm init --config cgroupfs.yaml", 3, "the kubelet uses cgroupfs (cgroupDriver in cgroupfs.yaml)"},
		{checks + "-- kubeadm init phase preflight --config cgroupfs.yaml", 3, "the kubelet uses cgroupfs"},
		{checks + "-- kubeadm init --config cgroupfs.yaml --skip-phases=addon,kubelet-start", 0, ran},
		{checks + "-- kubeadm init phase wait-control-plane --config cgroupfs.yaml", 0, ran},
	})
}

func TestKubeadmKeepsItsStdin(t *testing.T) {
	root := enterRoot(t)
	readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{Path: root + "/run/crio/crio.sock"})
	runNextCases(t, root, "the config", []nextCase{{"-q -- kubeadm init --config /dev/stdin", 0, "ran with the config"}})
}

func writeContext(t *testing.T, configDir, name, host string) {
	meta := fmt.Sprintf("%s/contexts/meta/%x/meta.json", configDir, sha256.Sum256([]byte(name)))
	testenv.WriteFile(t, meta, fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host))
}

func TestWhichEndpointsACommandIsAbout(t *testing.T) {
	root := enterRoot(t)
	testenv.WriteFile(t, "kubeadm.yaml", kubeadmConfig("InitConfiguration", ""))
	for line, want := range map[string]string{
		"ssh://host -- kubeadm init":                                    "cri",
		"ssh://host -- crictl ps":                                       "cri",
		"ssh://host auto -- kubeadm init":                               "",
		"ssh://host /run/crio/crio.sock -- kubeadm init":                "",
		"ssh://host auto --kubeadm-config kubeadm.yaml -- kubeadm init": "cri",
		"container://node -- docker exec node kubeadm init":             "",
		"ssh://host -- docker -H ssh://host ps":                         "docker",
		"auto -- docker ps":                                             "docker",
		"/run/x.sock -- docker ps":                                      "",
		"/run/x.sock -- crictl -r /var/run/x.sock ps":                   "cri",
		"/run/x.sock -- ctr version":                                    "containerd",
		"/run/docker.sock -- ctr version":                               "",
	} {
		s, err := parseFlags(strings.Fields(line))
		if err != nil {
			t.Fatal(err)
		}
		s.next, err = readNextCommand(t.Context(), s, root)
		if err != nil {
			t.Fatal(err)
		}
		options := s.callConfig(testmachine.Options()).Target
		options.Env = discover.ProcessEnv(root)
		options.Timeouts.First = time.Minute
		first, err := target.Resolve(t.Context(), s.endpoints[0], &options)
		if err != nil {
			t.Fatal(err)
		}
		if api := first.Subject().API; api != want {
			t.Errorf("%s: the first endpoint's API is %q, want %q", line, api, want)
		}
		first.Close()
	}
}

func TestNoOtherRuntimeStandsInForTheCommands(t *testing.T) {
	root := enterRoot(t)
	readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + "/run/k3s/containerd/containerd.sock"})
	readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + "/run/containerd/containerd.sock", DisableCRI: true})
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: root + "/rootless/docker.sock"})
	t.Setenv("XDG_RUNTIME_DIR", root+"/rootless")
	runNextCases(t, root, "", []nextCase{
		{"-- kubeadm init", 1, "CRIDisabled"},
		{"-- nice kubeadm init --dry-run --ignore-preflight-errors=all", 1, "CRIDisabled"},
		{"-- crictl ps", 1, "CRIDisabled"},
		{"-- crictl -i unix:///images.sock ps", 1, "warning: crictl's image endpoint is unix:///images.sock"},
		{"-- ctr version", 0, "ran with"},
		{"-- env A=1 docker ps", 1, "ROOT/var/run/docker.sock does not exist"},
		{"-- docker ps", 1, "unix://ROOT/rootless/docker.sock"},
		{"-- docker -H unix://ROOT/rootless/docker.sock ps", 0, "ran with"},
		{"-- docker -H unix://x.sock ps", 2, "docker's -H"},
		{"--api cri -- docker ps", 0, "ran with"},
	})
}

func TestALocalPodmanRunsAtOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Podman is local only on Linux")
	}
	runNextCases(t, enterRoot(t), "", []nextCase{
		{"-- podman run image", 0, "ran with"},
		{"-- podman --remote run image", 1, "SocketMissing"},
		{"--api docker -- podman run image", 1, "SocketMissing"},
		{"./x.sock -- podman run image", 1, "SocketMissing"},
	})
}

func TestSettingsThatChangeDuringTheWaitAreFollowed(t *testing.T) {
	engine := func(t *testing.T) string {
		return readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{}).Endpoint()
	}
	for line, change := range map[string]func(t *testing.T, root string){
		"-- docker ps": func(t *testing.T, root string) {
			writeContext(t, root+"/.docker", "desktop", engine(t))
			testenv.WriteFile(t, root+"/.docker/config.json", `{"currentContext": "desktop"}`)
		},
		"-- docker run image": func(t *testing.T, root string) {
			testenv.WriteFile(t, root+"/shim", "#!/bin/sh\nexec podman \"$@\"\n")
			if runtime.GOOS != "linux" {
				t.Skip("Podman is local only on Linux")
			}
			if err := os.Rename(root+"/shim", root+"/bin/docker"); err != nil {
				t.Fatal(err)
			}
		},
		"-- docker --context later ps": func(t *testing.T, root string) { writeContext(t, root+"/.docker", "later", engine(t)) },
		"-- kubeadm init --config later.yaml": func(t *testing.T, root string) {
			socket := readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{}).Endpoint()
			testenv.WriteFile(t, root+"/later.yaml", kubeadmConfig("InitConfiguration", socket))
		},
	} {
		t.Run(line, func(t *testing.T) {
			root := enterRoot(t)
			readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + "/run/containerd/containerd.sock"})
			cmd := command(t, strings.Fields(line)...)
			pipe, err := cmd.StderrPipe()
			if err != nil || cmd.Start() != nil {
				t.Fatal("the command did not start")
			}
			stderr := bufio.NewReader(pipe)
			first, _ := stderr.ReadString('\n')
			change(t, root)
			rest, _ := io.ReadAll(stderr)
			if err := cmd.Wait(); err != nil || !strings.Contains(first, "SocketMissing") || strings.Contains(string(rest), "containerd.sock") {
				t.Errorf("got %v and %s%s", err, first, rest)
			}
		})
	}
}

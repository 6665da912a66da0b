//go:build unix

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// nextCase is a command line in which ROOT stands for the test's root. A word with "=" before the first flag is a variable.
type nextCase struct {
	line  string
	code  int
	words string
}

// enterRoot makes a root, which is also the working directory, with a kubeadm and a docker that print their stdin.
func enterRoot(t *testing.T) string {
	root := testenv.Root(t)
	t.Chdir(root)
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	for _, name := range []string{"kubeadm", "docker"} {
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

		{"-- kubeadm version", 0, ran},
		{"-- kubeadm reset --config late.yaml", 0, ran},
		{"-- kubeadm init --config late.yaml --help", 0, ran},
		{"-- kubeadm init phase certs all --config late.yaml", 0, ran},
		{"-- kubeadm init --dry-run phase certs all --config late.yaml", 0, ran},
		{"-- kubeadm join --control-plane phase control-plane-prepare all --config both.yaml", 0, ran},
		{"-- kubeadm --rootfs /host init --config late.yaml", 0, ran},
		{"-- env kubeadm init --config late.yaml", 0, ran},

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
		{"-t 0.1 --kubeadm-config fifo", 1, "warning: the wait ended while fifo was being read"},
		{"-- kubeadm init --config broken.yaml", 0, "warning: kubeadm's config is not used: broken.yaml: line 5"},
		{"-- kubeadm init --config absent.yaml", 0, "warning: kubeadm's config is not used: open absent.yaml"},
		{"-- kubeadm init --config fifo", 0, "warning: kubeadm's config is not used: fifo is not a regular file"},
		{"CONTAINER_RUNTIME_ENDPOINT=ROOT/live.sock -- kubeadm init --config fifo", 0, "warning: kubeadm's config"},

		{checks + "-- kubeadm init --config cgroupfs.yaml", 3, "the kubelet uses cgroupfs (cgroupDriver in cgroupfs.yaml)"},
		{checks + "-- kubeadm init phase preflight --config cgroupfs.yaml", 3, "the kubelet uses cgroupfs"},
		{checks + "-- kubeadm init --config cgroupfs.yaml --skip-phases=addon,kubelet-start", 0, ran},
		{checks + "-- kubeadm init phase wait-control-plane --config cgroupfs.yaml", 0, ran},
	})
}

func TestALocalKubeadmSaysNothingAboutARemoteEndpoint(t *testing.T) {
	for line, covered := range map[string]bool{
		"auto ssh://host -- kubeadm init":                       false,
		"/run/crio/crio.sock ssh://host -- kubeadm init":        false,
		"ssh://host -- kubeadm init":                            true,
		"--kubeadm-config FILE auto ssh://host -- kubeadm init": true,
	} {
		file := testenv.Dir(t) + "/kubeadm.yaml"
		testenv.WriteFile(t, file, kubeadmConfig("InitConfiguration", ""))
		s, err := parseFlags(strings.Fields(strings.ReplaceAll(line, "FILE", file)))
		if err != nil {
			t.Fatal(err)
		}
		found, err := findNeeds(t.Context(), s)
		if err != nil {
			t.Fatal(err)
		}
		remote, err := target.New("ssh://host.invalid", &target.Options{Kubeadm: found.kubeadm})
		if err != nil {
			t.Fatal(err)
		}
		if api := remote.Subject().API; (api == "cri") != covered || (remote.Kubeadm() != nil) != covered {
			t.Errorf("%s: the host's API is %q, want CRI: %t", line, api, covered)
		}
		remote.Close()
	}
}

func TestKubeadmKeepsItsStdin(t *testing.T) {
	root := enterRoot(t)
	readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{Path: root + "/run/crio/crio.sock"})
	runNextCases(t, root, "the config", []nextCase{{"-q -- kubeadm init --config /dev/stdin", 0, "ran with the config"}})
}

func TestOnlyKubeadmsOwnSocketsStandInForASilentConfig(t *testing.T) {
	root := enterRoot(t)
	readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + "/run/k3s/containerd/containerd.sock"})
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: root + "/var/run/docker.sock"})
	testenv.WriteFile(t, root+"/silent.yaml", kubeadmConfig("InitConfiguration", ""))
	runNextCases(t, root, "", []nextCase{
		{"-- kubeadm init", 1, "SocketMissing"},
		{"-- kubeadm init --dry-run", 1, "SocketMissing"},
		{"-- kubeadm init --ignore-preflight-errors=all", 1, "SocketMissing"},
		{"-- kubeadm init --skip-phases=preflight,kubelet-start", 1, "SocketMissing"},
		{"-- kubeadm init --dry-run --ignore-preflight-errors=all --cri-socket ROOT/late.sock", 1, "SocketMissing"},
		{"-- kubeadm init --dry-run --ignore-preflight-errors=all", 0, "ran with"},
		{"-- kubeadm init --dry-run --ignore-preflight-errors=All --config silent.yaml", 0, "ran with"},
		{"--preflight -- kubeadm init --dry-run --ignore-preflight-errors=all", 1, "SocketMissing"},
		{"-- kubeadm init --dry-run --skip-phases=preflight", 0, "ran with"},
		{"-- kubeadm init --skip-phases=preflight,kubelet-start,wait-control-plane", 0, "ran with"},
		{"-- kubeadm init --config absent.yaml", 0, "warning: "},
	})
}

func writeContext(t *testing.T, configDir, name, host string) {
	meta := fmt.Sprintf("%s/contexts/meta/%x/meta.json", configDir, sha256.Sum256([]byte(name)))
	testenv.WriteFile(t, meta, fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host))
}

func TestBeforeDocker(t *testing.T) {
	root := enterRoot(t)
	readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: root + "/run/containerd/containerd.sock"})
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: root + "/rootless/docker.sock"})
	t.Setenv("XDG_RUNTIME_DIR", root+"/rootless")
	for _, name := range []string{"flag", "variable"} {
		writeContext(t, root+"/.docker", name, "unix://"+root+"/"+name+".sock")
	}
	writeContext(t, root+"/other", "current", "unix://"+root+"/current.sock")
	testenv.WriteFile(t, root+"/other/config.json", `{"currentContext": "current"}`)
	testenv.WriteFile(t, root+"/wrapper/docker", "#!/bin/sh\necho ran with podman\n")
	testenv.WriteFile(t, root+"/with-flag/docker", "#!/bin/sh\nexec bin/docker -H unix:///other.sock \"$@\"\n")
	testenv.WriteFile(t, root+"/with-variable/docker", "#!/bin/sh\nexport DOCKER_CONTEXT=other\nexec bin/docker \"$@\"\n")
	testenv.WriteFile(t, root+"/logging/docker", "#!/bin/sh\necho DOCKER_HOST=$DOCKER_HOST\nexec bin/docker \"$@\"\n")
	testenv.WriteFile(t, root+"/link/podman", "#!/bin/sh\necho ran with it\n")
	if err := os.Symlink("podman", root+"/link/docker"); err != nil {
		t.Fatal(err)
	}
	const variables, waits, ran = "DOCKER_HOST=unix://ROOT/host.sock DOCKER_CONTEXT=variable ", "ROOT/var/run/docker.sock does not exist", "ran with"
	runNextCases(t, root, "", []nextCase{
		{"-- docker ps", 1, waits},
		{"-- docker ps", 1, "unix://ROOT/rootless/docker.sock"},
		{"CONTAINER_HOST=unix://ROOT/rootless/docker.sock --api docker -- docker compose up", 1, waits},
		{"-- docker run -H x --context flag image --help", 1, waits},
		{"-- docker run image --help", 1, waits},
		{variables + "-- docker -D --context flag ps", 1, "flag.sock does not exist"},
		{variables + "-- docker -l debug -Hunix://ROOT/h.sock ps", 1, "h.sock does not exist"},
		{variables + "-- docker ps", 1, "host.sock does not exist"},
		{variables + "-- docker -c default ps", 1, "host.sock does not exist"},
		{"DOCKER_CONTEXT=variable -- docker --host= ps", 1, waits},
		{"DOCKER_CONTEXT=variable DOCKER_CONFIG=ROOT/.docker -- docker ps", 1, "variable.sock does not exist"},
		{"-- docker --config ROOT/other ps", 1, "current.sock does not exist"},
		{"-- docker -H unix://ROOT/rootless/docker.sock ps", 0, ran},

		{"-- docker", 0, ran},
		{"-- docker --version", 0, ran},
		{"-- docker context ls", 0, ran},
		{"-- docker compose version", 0, ran},
		{"-- docker compose --version", 0, ran},
		{"-- docker compose -f x.yml --dry-run config", 0, ran},
		{"-- docker compose -f config up", 1, waits},
		{"-- docker run --rm --help", 0, ran},
		{"-- docker run --rm image --help", 1, waits},
		{"-- docker image ls --help", 0, ran},
		{"-- docker stack ls --help", 0, ran},
		{"-- docker ps -h", 0, ran},
		{"-- docker run -h name image", 1, waits},
		{"-- docker container exec --help", 0, ran},
		{"-- docker container exec name --help", 1, waits},
		{"-- wrapper/docker ps", 0, ran},
		{"-- with-flag/docker ps", 0, ran},
		{"-- with-variable/docker ps", 0, ran},
		{"-- logging/docker ps", 1, waits},
		{"-- link/docker ps", 0, ran},
		{"auto -- docker ps", 0, ran},
		{"--api cri -- docker ps", 0, ran},
		{"-- docker --context later ps", 0, "warning: cannot tell which daemon docker will use: --context names"},
	})
}

func TestAContextThatChangesDuringTheWaitIsFollowed(t *testing.T) {
	root := enterRoot(t)
	cmd := command(t, "--", "docker", "ps")
	pipe, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the command did not start")
	}
	stderr := bufio.NewReader(pipe)
	_, _ = stderr.ReadString('\n') // it is waiting
	writeContext(t, root+"/.docker", "desktop", readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{}).Endpoint())
	testenv.WriteFile(t, root+"/.docker/config.json", `{"currentContext": "desktop"}`)
	rest, _ := io.ReadAll(stderr)
	if err := cmd.Wait(); err != nil {
		t.Errorf("got %v and %s", err, rest)
	}
}

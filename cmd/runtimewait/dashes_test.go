//go:build unix

package main

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestAForgottenDoubleDashGetsTheCorrectedLine(t *testing.T) {
	for given, want := range map[string]string{
		"kubeadm init":                        "-- kubeadm init",
		"kubeadm init --config x -v 5":        "-- kubeadm init --config x -v 5",
		"-t 5 ./a docker build -t x .":        "-t 5 ./a -- docker build -t x .",
		"--api docker sleep 1":                "--api docker -- sleep 1",
		"/bin/sh -c true":                     "-- /bin/sh -c true",
		"--nope":                              "",
		"--fail 1":                            "",
		"--timeuot soon":                      "",
		"-":                                   "",
		"--docker":                            "",
		"containerd":                          "",
		"docker":                              "",
		"docker -- true":                      "",
		"node1 node2":                         "",
		"-- kubeadm init --timeout 5":         "",
		"-- ssh a runtimewait --test-pod":     "",
		"--json kubeadm init":                 "",
		"--" + strings.Repeat("timeout", 1e5): "",
	} {
		b, found := withDashes(strings.Fields(given))
		if found != (want != "") || found && b.fix != "runtimewait "+want {
			t.Errorf("%.60s gives %+v, want %q", given, b, want)
		}
	}
}

func TestASocketIsNotACommand(t *testing.T) {
	socket := testenv.Dir(t) + "/x.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if b, found := withDashes([]string{socket, "node1"}); found {
		t.Errorf("got %+v", b)
	}
}

func TestAShellReadsTheCorrectedLineAsTheSameWords(t *testing.T) {
	b, _ := withDashes([]string{"echo", "a b", "it's", "$(date)", "", "*"})
	got, err := exec.Command("sh", "-c", `runtimewait() { printf '[%s]' "$@"; }; `+b.fix).Output()
	if want := "[--][echo][a b][it's][$(date)][][*]"; err != nil || string(got) != want {
		t.Errorf("%s gives %s and %v, want %s", b.fix, got, err, want)
	}
}

func TestALineWithASecretIsNotRepeated(t *testing.T) {
	const secret = "abcdef.0123456789abcdef"
	for _, given := range []string{"kubeadm join a:6443 --token ", "kubeadm join --certificate-key=", "docker login -u me -p ", "docker run -e PASSWORD=", "tcp://a:1 kind create tcp://a:1?x="} {
		b, found := withDashes(strings.Fields(given + secret))
		if !found || b.fixIsCommand || strings.Contains(b.cause+b.fix, secret) {
			t.Errorf("%s gives %+v", given, b)
		}
	}
}

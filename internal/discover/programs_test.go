//go:build linux

package discover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	testenv.Enter()
	m.Run()
}

// machine makes a root that is the home and the working directory too. Its bin is all of PATH.
func machine(t *testing.T, files map[string]string) string {
	root := testenv.Root(t)
	t.Chdir(root)
	t.Setenv("PATH", root+"/bin")
	for name, content := range files {
		content = strings.ReplaceAll(content, "ROOT", root)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			testenv.WriteFile(t, filepath.Join(root, filepath.Dir(name), target), "")
			if err := os.Symlink(target, root+"/"+name); err != nil {
				t.Fatal(err)
			}
			continue
		}
		testenv.WriteFile(t, root+"/"+name, content)
	}
	return root
}

func contextFile(dir, name string) string {
	return fmt.Sprintf("%s/contexts/meta/%x/meta.json", dir, sha256.Sum256([]byte(name)))
}

func contextAt(host string) string {
	return fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host)
}

// describe gives the API, and then the named socket, the names of those to choose from, or the problem.
func describe(c Choice) string {
	switch {
	case c.Problem != nil:
		return string(c.Problem.Kind.Reason) + ": " + c.Problem.Message
	case c.Named != nil && c.Named.TLS != nil:
		return fmt.Sprint(c.API, " ", c.Named.Endpoint, " TLS ", c.Named.TLS.CA, c.Named.TLS.UnverifiedBecause)
	case c.Named != nil:
		return c.API + " " + strings.TrimPrefix(c.Named.Endpoint.String(), "unix://")
	case len(c.Sockets) > 3:
		return strings.TrimSpace(c.API + " well-known")
	}
	words := []string{c.API}
	for _, s := range c.Sockets {
		words = append(words, filepath.Base(s.Path))
	}
	if c.OnlyOne {
		words = append(words, "only one")
	}
	return strings.Join(words, " ")
}

// awaits checks what each line waits for. A line's leading NAME=VALUE are our own variables.
func awaits(t *testing.T, root string, want map[string]string) {
	t.Helper()
	for line, want := range want {
		t.Run(line, func(t *testing.T) {
			argv := strings.Fields(strings.ReplaceAll(line, "ROOT", root))
			for len(argv) > 0 && strings.Contains(argv[0], "=") {
				name, value, _ := strings.Cut(argv[0], "=")
				t.Setenv(name, value)
				argv = argv[1:]
			}
			next := (&Command{Argv: argv, Env: ProcessEnv(root)}).Uses()
			got := strings.ReplaceAll(describe(Choose("", next)), root, "ROOT")
			if next.NeedsNoRuntime {
				got = "nothing"
			}
			if got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

const (
	defaultDocker = "docker ROOT/var/run/docker.sock"
	threeSockets  = "cri containerd.sock crio.sock cri-dockerd.sock"
	podmanSockets = "docker podman.sock podman.sock podman.sock"
)

func TestEachProgramsRuntime(t *testing.T) {
	const config = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nnodeRegistration: {criSocket: /config.sock}\n"
	root := machine(t, map[string]string{
		"etc/crictl.yaml": "runtime-endpoint: unix:///yaml.sock", "other.yaml": "runtime-endpoint: unix:///other.sock", "blank.yaml": "debug: true",
		"kubeadm.yaml": config, "chroot/kubeadm.yaml": config, "empty.yaml": "", "broken.yaml": "a: b: c",
		contextFile(".docker", "mine"): contextAt("unix:///mine.sock"), contextFile(".docker", "half"): "",
		contextFile("other", "current"): contextAt("ssh://me@engine"), "other/config.json": `{"currentContext": "current"}`,
	})
	awaits(t, root, map[string]string{
		"DOCKER_HOST=unix:///x kubeadm init":                   threeSockets + " only one",
		"kubeadm -v 5 join host:6443 --control-plane":          threeSockets + " only one",
		"kubeadm --kubeconfig x config images pull":            threeSockets + " only one",
		"kubeadm reset -f":                                     threeSockets,
		"kubeadm version":                                      threeSockets,
		"kubeadm config images pull --cri-socket /flag.sock":   "cri /flag.sock",
		"kubeadm reset --force --cri-socket=unix:///flag.sock": "cri /flag.sock",
		"kubeadm -v5 init --dry-run --config kubeadm.yaml":     "cri /config.sock",
		"kubeadm config images pull --config kubeadm.yaml":     "cri /config.sock",
		"kubeadm --rootfs chroot init --config /kubeadm.yaml":  "cri ROOT/chroot/config.sock",
		"kubeadm init --config broken.yaml":                    "cri /yaml.sock",
		"kubeadm init --config later.yaml":                     "SocketMissing: kubeadm's --config names later.yaml, which does not exist",
		"kubeadm init --config empty.yaml":                     "SocketMissing: kubeadm's --config names empty.yaml, which is empty",

		"DOCKER_HOST=unix:///x crictl ps":                         "cri /yaml.sock",
		"CONTAINER_RUNTIME_ENDPOINT=/v.sock crictl logs -r x":     "cri /v.sock",
		"CONTAINER_RUNTIME_ENDPOINT=/v.sock crictl -D -r /f ps":   "cri /f",
		"crictl -t 5s -runtime-endpoint=unix:///flag.sock images": "cri /flag.sock",
		"crictl -c other.yaml ps":                                 "cri /other.sock",
		"crictl -c later.yaml -r /f ps":                           "SocketMissing: crictl's --config names later.yaml, which does not exist",
		"CRI_CONFIG_FILE=blank.yaml crictl ps":                    threeSockets,
		"CRI_CONFIG_FILE=later.yaml crictl ps":                    "SocketMissing: CRI_CONFIG_FILE names later.yaml, which does not exist",

		"ctr version": "containerd containerd.sock",
		"CONTAINERD_ADDRESS=/v.sock ctr run image c ls -a /":   "containerd /v.sock",
		"CONTAINERD_ADDRESS=/v.sock ctr --debug -n k -a /f ns": "containerd /f",
		"ctr -address x.sock version":                          "containerd ./x.sock",

		"CONTAINER_HOST=unix:///x docker ps":                    defaultDocker,
		"docker context ls":                                     defaultDocker,
		"docker run -H x --context mine image":                  defaultDocker,
		"DOCKER_HOST=unix:///v DOCKER_CONTEXT=mine docker ps":   "docker /v",
		"DOCKER_HOST=unix:///v docker -D --context mine ps":     "docker /mine.sock",
		"DOCKER_HOST=unix:///v docker -c default ps":            "docker /v",
		"DOCKER_HOST=unix:///v docker -l debug -Hunix:///f ps":  "docker /f",
		"DOCKER_CONTEXT=mine docker --host= ps":                 defaultDocker,
		"DOCKER_CONTEXT=default DOCKER_CONFIG=other docker ps":  defaultDocker,
		"docker --config other ps":                              "docker ssh://me@engine",
		"docker --context later ps":                             `SocketMissing: docker's --context names the Docker context "later", which does not exist`,
		"docker --context half ps":                              `SocketMissing: docker's --context names the Docker context "half", which does not exist`,
		"docker -H a -H b ps":                                   "InvalidEndpoint: docker takes only one -H or --context",
		"docker -H a -c mine ps":                                "InvalidEndpoint: docker takes only one -H or --context",
		"docker -H e:1 --tlscacert ca ps":                       "docker tcp://e:1",
		"docker -H e:1 --tlsverify --tlscacert my-ca ps":        "docker tcp://e:1 TLS my-ca",
		"docker -H e:1 --tls ps":                                "docker tcp://e:1 TLS docker has --tls without --tlsverify",
		"DOCKER_TLS_VERIFY=1 docker -H e:1 --tls ps":            "docker tcp://e:1 TLS ROOT/.docker/ca.pem",
		"DOCKER_TLS_VERIFY=1 docker -H e:1 --tlsverify=false x": "docker tcp://e:1 TLS docker has --tlsverify=false",
		"DOCKER_TLS=1 docker -H e:1 --tls=false ps":             "docker tcp://e:1",
		"DOCKER_TLS_VERIFY=1 docker ps":                         "docker tcp://localhost:2376 TLS ROOT/.docker/ca.pem",
		"docker -H ssh://me@engine --tlsverify ps":              "docker ssh://me@engine",

		"docker-compose -f x.yml --dry-run up":                 defaultDocker,
		"docker-compose --verbose --context mine up":           "docker /mine.sock",
		"DOCKER_CONTEXT=mine k3d --config other cluster start": "docker /mine.sock",
		"kind --config other create cluster":                   defaultDocker,
		"KIND_EXPERIMENTAL_PROVIDER=podman kind get clusters":  "nothing",
		"KIND_EXPERIMENTAL_PROVIDER=nerdctl kind get clusters": "cri /yaml.sock",

		"DOCKER_HOST=unix:///x podman run --url x image":   "nothing",
		"CONTAINER_HOST=unix:///v podman --remote=false x": "nothing",
		"CONTAINER_HOST=unix:///v podman ps":               "docker /v",
		"CONTAINER_HOST=unix:///v podman --url unix:///f":  "docker /f",
		"podman --log-level debug -r ps":                   podmanSockets,

		"bash -c docker": "cri /yaml.sock",
	})
}

func TestWrappersAreLookedThrough(t *testing.T) {
	root := machine(t, map[string]string{
		contextFile(".docker", "mine"): contextAt("unix:///mine.sock"), ".docker/config.json": `{"currentContext": "mine"}`,
		"sub/crictl.yaml": "runtime-endpoint: ./x.sock",
	})
	const variable = "DOCKER_HOST=unix:///ours "
	awaits(t, root, map[string]string{
		variable + "timeout -s KILL -k5 --foreground 10 docker ps":       "docker /ours",
		variable + "nice -n 5 nice -10 nice -5 nohup time -p docker ps":  "docker /ours",
		variable + "/usr/bin/time -f %e -o out -- docker ps":             "docker /ours",
		variable + "env A=1 docker ps":                                   "docker /ours",
		variable + "env DOCKER_HOST=unix:///set docker ps":               "docker /set",
		variable + "env -u DOCKER_HOST docker ps":                        "docker /mine.sock",
		variable + "env -i docker ps":                                    defaultDocker,
		variable + "env - HOME=ROOT docker ps":                           "docker /mine.sock",
		variable + "sudo docker ps":                                      defaultDocker,
		variable + "doas -n -u root docker ps":                           defaultDocker,
		variable + "sudo -nEu root docker ps":                            "docker /ours",
		variable + "sudo --preserve-env docker ps":                       "docker /ours",
		variable + "sudo --preserve-env=A,DOCKER_HOST docker ps":         "docker /ours",
		variable + "sudo --preserve-env=A docker ps":                     defaultDocker,
		variable + "sudo DOCKER_HOST=unix:///set -n -- docker ps":        "docker /set",
		variable + "env DOCKER_HOST=unix:///set sudo timeout 5 docker x": defaultDocker,
		variable + "sudo make test":                                      "well-known",
		"sudo -E docker ps":                                              "docker /mine.sock",
		"sudo -EH docker ps":                                             defaultDocker,
		"env CONTAINERD_ADDRESS=/set make test":                          "containerd /set",
		"env -C sub crictl -c crictl.yaml ps":                            "cri ROOT/sub/x.sock",
		"sudo -i kubeadm init":                                           threeSockets + " only one",
		"timeout":                                                        "docker /mine.sock",
		"env -u":                                                         "docker /mine.sock",
	})
}

func TestAProgramThatIsReallyAnother(t *testing.T) {
	root := machine(t, map[string]string{
		"link/docker": "-> podman", "remote/docker": "-> podman-remote", "nerd/docker": "-> nerdctl", "k3s/ctr": "-> k3s",
		"k3s/crictl": "-> k3s", "var/lib/rancher/k3s/agent/etc/crictl.yaml": "runtime-endpoint: /k3s.sock",
		"shim/docker":     "#!/bin/sh\necho Emulate Docker CLI using podman >&2\nexec /usr/bin/podman \"$@\"\n",
		"shim/podman":     "",
		"either/docker":   "#!/bin/sh\nif [ -S /run/docker.sock ]; then\n  exec docker.real \"$@\"\nfi\nexec podman \"$@\"\n",
		"flag/docker":     "#!/bin/sh\nexec bin/docker -H unix:///other.sock \"$@\"\n",
		"variable/docker": "#!/bin/sh\nexport DOCKER_CONTEXT=other\nexec bin/docker \"$@\"\n",
		"logging/docker":  "#!/bin/sh\n# not podman\necho DOCKER_HOST=$DOCKER_HOST\nexec bin/docker \"$@\"\n",
		"only/podman":     "", "only/crictl": "", "only/crictl.yaml": "runtime-endpoint: /beside.sock",
	})
	awaits(t, root, map[string]string{
		"link/docker ps": "nothing",
		"shim/docker ps": "nothing",
		"CONTAINER_HOST=unix:///v shim/docker ps":  "docker /v",
		"env PATH=ROOT/shim docker ps":             "nothing",
		"remote/docker ps":                         "well-known",
		"nerd/docker ps":                           "well-known",
		"either/docker ps":                         "well-known",
		"flag/docker ps":                           "well-known",
		"variable/docker ps":                       "well-known",
		"logging/docker ps":                        defaultDocker,
		"PATH=ROOT/shim kind create cluster":       "nothing",
		"PATH=ROOT/only kind create cluster":       "nothing",
		"PATH=ROOT/only:ROOT/logging kind get all": defaultDocker,
		"PATH=ROOT/only:ROOT/nerd kind get all":    "well-known",
		"k3s/crictl ps":                            "cri /k3s.sock",
		"PATH=ROOT/only crictl ps":                 "cri /beside.sock",
	})
	if got := (&Command{Argv: []string{"k3s/ctr"}}).Uses().Sockets; len(got) != 1 || got[0].Path != "/run/k3s/containerd/containerd.sock" {
		t.Errorf("k3s's ctr waits for %v", got)
	}
}

func TestTheCallersAPIOutranksTheProgram(t *testing.T) {
	root := machine(t, nil)
	for _, c := range []struct{ api, line, want string }{
		{"cri", "docker ps", "cri well-known"},
		{"docker", "crictl -r /f ps", "docker well-known"},
		{"cri", "ctr -a /f version", "cri /f"},
		{"docker", "podman ps", "docker well-known"},
	} {
		if got := describe(Choose(c.api, (&Command{Argv: strings.Fields(c.line), Env: ProcessEnv(root)}).Uses())); got != c.want {
			t.Errorf("%s with the API %s waits for %s, want %s", c.line, c.api, got, c.want)
		}
	}
}

func TestEveryDefaultIsInTheCatalog(t *testing.T) {
	for name, row := range programs {
		for _, runtime := range row.defaults {
			if runtimes.Named(runtime).Name == "" {
				t.Errorf("%s defaults to %s, which is not in the catalog", name, runtime)
			}
		}
	}
}

func TestWithoutHOMEDockersConfigIsInTheUsersOwnHome(t *testing.T) {
	current, err := user.Current()
	if err != nil {
		t.Skip("the user has no entry in /etc/passwd")
	}
	t.Setenv("HOME", "")
	if got, want := dockerConfigDir(ProcessEnv(""), nil), filepath.Join(current.HomeDir, ".docker"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("sudo -nu root A=1 env -i -C x timeout -k5 3 kubeadm -v5 --config=x init phase")
	f.Add("docker -Hx -D=false --tls -- ps -")
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, " ")
		command, _ := unwrap(argv, Env{})
		if !slices.Equal(command, argv[len(argv)-len(command):]) {
			t.Errorf("%q is not the end of %q", command, argv)
		}
		for _, row := range programs {
			row.parse(command)
		}
	})
}

func TestSudoWithOnlyAGroupKeepsTheUser(t *testing.T) {
	caller, err := user.Current()
	if err != nil {
		t.Skip("the user has no entry in /etc/passwd")
	}
	if _, env := unwrap([]string{"sudo", "-g", "docker", "docker"}, Env{}); env.home() != caller.HomeDir || env.Getenv("XDG_RUNTIME_DIR") != "/run/user/"+caller.Uid {
		t.Errorf("got %+v", env)
	}
}

func TestAContextBringsItsOwnTLS(t *testing.T) {
	tlsDir := strings.Replace(filepath.Dir(contextFile(".docker", "secure")), "/meta/", "/tls/", 1) + "/docker"
	root := machine(t, map[string]string{
		contextFile(".docker", "plain"):    contextAt("tcp://e:1"),
		contextFile(".docker", "secure"):   contextAt("tcp://e:1"),
		tlsDir + "/ca.pem":                 "a certificate",
		contextFile(".docker", "trusting"): `{"Endpoints": {"docker": {"Host": "tcp://e:1", "SkipTLSVerify": true}}}`,
	})
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	for name, want := range map[string]string{
		"plain":    "docker tcp://e:1",
		"secure":   "docker tcp://e:1 TLS " + root + "/" + tlsDir + "/ca.pem",
		"trusting": "docker tcp://e:1 TLS the Docker context sets SkipTLSVerify",
	} {
		command := Command{Argv: []string{"docker", "--context", name, "ps"}, Env: ProcessEnv(root)}
		if got := describe(command.Uses()); got != want {
			t.Errorf("the context %s gives %q, want %q", name, got, want)
		}
	}
}

package discover

import (
	"bytes"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// program is a command whose runtime is known. Its subcommand never chooses the API.
type program struct {
	api string
	// syntax is zero for a program that has no flags for its runtime.
	syntax
	// sources may name its socket, and the first that does counts.
	sources []source
	// defaults are the runtimes in the catalog whose sockets it tries otherwise.
	defaults []string
}

const dockerSwitches = "D debug tls tlsverify v version h help"

var programs = map[string]program{
	// kubeadm.go finds kubeadm's socket.
	"kubeadm": {
		api: runtimes.CRI,
		syntax: syntax{interspersed: true, switches: "h help f force y yes dry-run upload-certs control-plane cleanup-tmp-dir " +
			"skip-certificate-key-print skip-token-print discovery-token-unsafe-skip-ca-verification " +
			"add-dir-header alsologtostderr logtostderr one-output skip-headers skip-log-headers"},
	},
	"crictl": {
		api:      runtimes.CRI,
		syntax:   syntax{goStyle: true, switches: "D debug enable-tracing v version h help"},
		sources:  []source{crictlsConfigExists, option("crictl", endpoint.Parse, "runtime-endpoint", "r"), criVariable, crictlsOwnConfig},
		defaults: []string{"containerd", "CRI-O", "cri-dockerd"},
	},
	"ctr": {
		api:      runtimes.Containerd,
		syntax:   syntax{goStyle: true, switches: "debug v version h help"},
		sources:  []source{option("ctr", parseContainerdAddress, "address", "a"), containerdVariable},
		defaults: []string{"containerd"},
	},
	"docker": {
		api:     runtimes.Docker,
		syntax:  syntax{switches: dockerSwitches},
		sources: []source{dockerDaemon},
	},
	"docker-compose": {
		api:     runtimes.Docker,
		syntax:  syntax{switches: dockerSwitches + " verbose all-resources compatibility dry-run no-ansi skip-hostname-check"},
		sources: []source{dockerDaemon},
	},
	"kind": {api: runtimes.Docker, sources: []source{dockerDaemon}},
	"k3d":  {api: runtimes.Docker, sources: []source{dockerDaemon}},
	// This is a remote Podman. A local one needs no runtime.
	"podman": {
		api:      runtimes.Docker,
		syntax:   syntax{switches: "r remote syslog transient-store noout D debug v version help"},
		sources:  []source{option("podman", parsePodmanHost, "url", "host", "H"), podmanVariable},
		defaults: []string{"the Podman machine", "Podman"},
	},
}

// IsKnownProgram reports whether the runtime of a command with that name is known.
func IsKnownProgram(name string) bool {
	_, isKnown := programs[name]
	return isKnown
}

// Command is the one that runs after the wait.
type Command struct {
	Argv []string
	Env  Env
	// KubeadmConfig, if set, is the caller's own. It outranks kubeadm's --config.
	KubeadmConfig *kubeadm.Config

	kubeadmFile kubeadmFile
}

// Uses returns what the command would use if it started now. It reads files, and so may block.
func (c *Command) Uses() Choice {
	argv, env := unwrap(c.Argv, c.Env)
	var name string
	if len(argv) > 0 {
		name = programName(argv[0])
	}
	if name == "kubeadm" {
		return c.usedByKubeadm(argv[1:], env)
	}
	if c.KubeadmConfig != nil {
		return ForKubeadm(c.KubeadmConfig, env)
	}
	if !IsKnownProgram(name) {
		return Choice{Env: env}
	}

	actual := actualProgram(argv[0], env)
	row, isKnown := programs[actual]
	if !isKnown {
		return Choice{Env: env}
	}
	var given flags
	if programs[name].syntax != (syntax{}) {
		given, _ = row.parse(argv[1:])
	}
	if actual == "podman" && !isRemotePodman(env, given) {
		return Choice{Env: env, NeedsNoRuntime: true}
	}
	// k3s brings a crictl and a ctr that default to its own sockets.
	if row.defaults != nil && programName(env.lookPath(argv[0])) == "k3s" {
		row.defaults = []string{"k3s"}
		k3sConfig := env.Root + "/var/lib/rancher/k3s/agent/etc/crictl.yaml"
		if env.get("CRI_CONFIG_FILE") == "" && mayExist(k3sConfig) {
			env = env.with("CRI_CONFIG_FILE", k3sConfig)
		}
	}

	choice := Choice{API: row.api, Env: env, Program: actual}
	for _, from := range row.sources {
		if choice.read(from, given...) {
			break
		}
	}
	if choice.Named == nil && choice.Problem == nil {
		choice.Sockets = runtimes.SocketsOf(row.defaults, env.Root, row.api, env.get)
	}
	if actual == "crictl" {
		choice.Warnings = crictlImageWarnings(choice, given)
	}
	return choice
}

func isRemotePodman(env Env, given flags) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	if given.has("remote", "r") {
		return given.isOn("remote", "r")
	}
	return given.has("url", "host", "H", "connection", "c") || env.get("CONTAINER_HOST") != "" || env.get("CONTAINER_CONNECTION") != ""
}

// actualProgram returns the row of a known command, which is another's if docker is Podman or kind will use Podman.
// It returns "" if the command passes its work to a program that has no row.
func actualProgram(command string, env Env) string {
	name := programName(command)
	switch name {
	case "docker":
		return behindDocker(command, env)
	case "kind":
		return kindProvider(env)
	}
	return name
}

var (
	runsPodman = text.Pattern(`(?m)^\s*(?:exec\s+)?\S*podman"?\s+"\$@"`)
	// choosesItsOwnDaemon matches a script that runs another engine, or gives docker a daemon by a variable or a flag.
	choosesItsOwnDaemon = text.Pattern(`(?m)^[^#\n]*(?:podman|nerdctl|docker\S* +(?:-H|--host|--context))|(?:^\s*|\b(?:export|env) +)DOCKER_(?:HOST|CONTEXT)=`)
)

// behindDocker looks at what a command named docker is: the real one, a symlink or a script.
func behindDocker(command string, env Env) string {
	const scriptLimit = 4096
	path := env.lookPath(command)
	script, _ := ReadHead(path, scriptLimit) // what was read is enough
	if !bytes.HasPrefix(script, []byte("#!")) {
		script = nil
	}
	switch name := programName(path); {
	case name == "podman":
		return "podman"
	case text.ContainsAny(name, "podman", "nerdctl"):
		return ""
	// A script that only sometimes runs Podman may still need Docker.
	case runsPodman().Match(script) && bytes.Count(script, []byte(`"$@"`)) == 1:
		return "podman"
	case choosesItsOwnDaemon().Match(script):
		return ""
	}
	return "docker"
}

// kindProvider follows kind: its variable, or else the first of Docker, nerdctl and Podman that is installed.
func kindProvider(env Env) string {
	switch env.Getenv("KIND_EXPERIMENTAL_PROVIDER") {
	case "docker":
		return behindDocker("docker", env)
	case "podman":
		return "podman"
	case "nerdctl", "finch", "nerdctl.lima":
		return ""
	}
	isInstalled := func(name string) bool { return env.lookPath(name) != "" }
	docker := behindDocker("docker", env)
	switch {
	case isInstalled("docker") && docker != "podman":
		return docker
	case isInstalled("nerdctl"), isInstalled("finch"):
		return ""
	case isInstalled("podman"):
		return "podman"
	}
	return docker // it may be installed during the wait
}

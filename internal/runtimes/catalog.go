// Package runtimes describes the known container runtimes as their packages install them: sockets, units, processes,
// configs and logs. It also lists their well-known sockets, and words the hints for starting one and reading its log.
package runtimes

// The APIs, as package readiness spells them.
const (
	CRI        = "cri"
	Containerd = "containerd"
	Docker     = "docker"
)

// Entry describes a container runtime, or a product that brings its own, as its packages install it.
type Entry struct {
	Name string
	APIs []string
	// Sockets are its default sockets, in the order that discovery tries them. A user's own starts with
	// $HOME, $XDG_RUNTIME_DIR, $XDG_CONFIG_HOME or $COLIMA_HOME.
	Sockets []string
	// Pipe is the name of its default pipe on Windows.
	Pipe string
	// Ports are the TCP ports that it listens on by convention.
	Ports []string
	// PathParts, in lower case, mark any socket whose path has one as this runtime's.
	PathParts []string
	// DetectedByKubeadm is set if kubeadm looks at its socket when it is given none.
	DetectedByKubeadm bool

	// Services are its systemd units, the usual one first. A "*" stands for a name that the installer chose.
	Services   []string
	SocketUnit string
	// InitScript starts it on a node with SysV init or OpenRC.
	InitScript string
	// Process is the name of its daemon's executable, or of the supervisor that runs the daemon.
	Process string
	// Supervisor is set if Process starts the daemon as one of several parts, at a time of its own choosing.
	Supervisor bool
	// OnDemand is set if the daemon is commonly installed and not running, because SocketUnit starts it when needed.
	OnDemand bool
	// Configs are shell patterns for its default config files.
	Configs []string
	// LogFiles are where its log usually goes if not to the journal. A supervisor's own comes after its daemon's.
	LogFiles []string
	// Serving is a part of the line that it logs when it has finished starting.
	Serving string
	// PIDFiles keep it from starting while they name a live process.
	PIDFiles []PIDFile
	// DependsOn is the Name of the runtime that it passes requests on to.
	DependsOn string
	// BringsDependency is set if it starts that runtime itself, unless it finds one or is given one.
	BringsDependency bool

	// The next five fields are regular expressions over its arguments and config files.

	// Address captures what it listens on in place of its default socket. The first expression that matches counts,
	// and of its matches the last, as a drop-in does.
	Address []string
	// AllAddresses is for a daemon that listens on every address that this captures.
	AllAddresses string
	// Process runs this runtime only if all of OnlyIf match, and none of Unless.
	OnlyIf, Unless []string
	// DependencyAddress captures the socket of DependsOn, if that is not the default one.
	DependencyAddress string

	// Run is the command that runs it by hand, if Process alone does not.
	Run string
	// Start and Log are the commands that start it and show its log, if systemd's are not the usual ones.
	Start, Log string
	// WindowsStart and WindowsLog are whole hints for its Pipe, if Start and Log do not fit that.
	WindowsStart, WindowsLog string
}

// PIDFile is a file in which a daemon notes the PID of a process.
type PIDFile struct{ Path, Process string }

// All is the catalog, in the order that discovery tries it: CRI runtimes first, and every Docker before Podman.
// It is plain data, so that it costs a program nothing at start-up.
var All = []Entry{{
	Name:         "containerd",
	APIs:         []string{CRI, Containerd},
	Sockets:      []string{"/run/containerd/containerd.sock"},
	Pipe:         "containerd-containerd",
	Services:     []string{"containerd.service"},
	Process:      "containerd",
	InitScript:   "/etc/init.d/containerd",
	Configs:      []string{"/etc/containerd/config.toml"},
	LogFiles:     []string{"/var/log/containerd.log", "/var/log/containerd/containerd.log"},
	Serving:      "containerd successfully booted",
	Address:      []string{`\s--?(?:a|address)[= ]([^\s"']+)`, `(?m)^\s*grpc\.address *= *["']([^"']+)`, `(?m)^\s*\[.*\bgrpc["']?\].*\n(?:\s*[^\s\[].*\n)*?\s*address *= *["']([^"']+)`},
	WindowsStart: "start containerd (Start-Service containerd)",
	WindowsLog:   "read containerd's log, in the file that its --log-file names",

	DetectedByKubeadm: true,
}, {
	Name:     "CRI-O",
	APIs:     []string{CRI},
	Sockets:  []string{"/run/crio/crio.sock"},
	Services: []string{"crio.service"},
	Process:  "crio",
	Configs:  []string{"/etc/crio/crio.conf", "/etc/crio/crio.conf.d/*"},
	LogFiles: []string{"/var/log/crio/crio.log"},
	Address:  []string{`--listen[= ]([^\s"']+)`, `(?m)^\s*listen *= *["']([^"']+)`},

	DetectedByKubeadm: true,
}, {
	Name:              "cri-dockerd",
	APIs:              []string{CRI},
	Sockets:           []string{"/run/cri-dockerd.sock"},
	Pipe:              "cri-dockerd",
	Services:          []string{"cri-docker.service"},
	SocketUnit:        "cri-docker.socket",
	Process:           "cri-dockerd",
	DependsOn:         "Docker",
	Address:           []string{`--container-runtime-endpoint[= ]([^\s"']+)`},
	DependencyAddress: `--docker-endpoint[= ]([^\s"']+)`,
	WindowsStart:      "start the cri-dockerd service",
	WindowsLog:        "read cri-dockerd's log",

	DetectedByKubeadm: true,
}, {
	Name:       "k3s",
	APIs:       []string{CRI, Containerd},
	Sockets:    []string{"/run/k3s/containerd/containerd.sock"},
	Services:   []string{"k3s.service", "k3s-agent.service", "k3s-*.service"},
	InitScript: "/etc/init.d/k3s",
	Process:    "k3s",
	Supervisor: true,
	Configs:    []string{"/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/config.yaml.d/*.yaml"},
	LogFiles:   []string{"/var/lib/rancher/k3s/agent/containerd/containerd.log", "/var/log/k3s.log", "/var/log/k3s-agent.log"},
	OnlyIf:     []string{k3sServes},
	Run:        "k3s server",
	Unless:     []string{`container-runtime-endpoint`, k3sUsesDocker},
	Log:        "tail -n 100 /var/lib/rancher/k3s/agent/containerd/containerd.log",
}, {
	Name:       "RKE2",
	APIs:       []string{CRI, Containerd},
	Sockets:    []string{"/run/k3s/containerd/containerd.sock"},
	Services:   []string{"rke2-server.service", "rke2-agent.service"},
	Process:    "rke2",
	Supervisor: true,
	Configs:    []string{"/etc/rancher/rke2/config.yaml", "/etc/rancher/rke2/config.yaml.d/*.yaml"},
	LogFiles:   []string{"/var/lib/rancher/rke2/agent/containerd/containerd.log"},
	Unless:     []string{`container-runtime-endpoint`},
	OnlyIf:     []string{`\.service |rke2 (?:server|agent)\s`},
	Run:        "rke2 server",
	Log:        "tail -n 100 /var/lib/rancher/rke2/agent/containerd/containerd.log",
}, {
	Name:       "k3s",
	APIs:       []string{CRI},
	Sockets:    []string{"/run/k3s/cri-dockerd/cri-dockerd.sock"},
	Services:   []string{"k3s.service", "k3s-agent.service", "k3s-*.service"},
	InitScript: "/etc/init.d/k3s",
	Process:    "k3s",
	Supervisor: true,
	Configs:    []string{"/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/config.yaml.d/*.yaml"},
	DependsOn:  "Docker",
	OnlyIf:     []string{k3sServes, k3sUsesDocker},
	Run:        "k3s server --docker",
}, {
	Name:       "k0s",
	APIs:       []string{CRI, Containerd},
	Sockets:    []string{"/run/k0s/containerd.sock"},
	Services:   []string{"k0sworker.service", "k0scontroller.service"},
	Process:    "k0s",
	Supervisor: true,
	LogFiles:   []string{"/var/log/k0sworker.err", "/var/log/k0sworker.log", "/var/log/k0scontroller.err", "/var/log/k0scontroller.log"},
	OnlyIf:     []string{`k0sworker\.service|\sworker\s|--(?:enable-worker|single)(?:=true)?\s`},
	Unless:     []string{`--cri-socket`},
	Start:      "k0s start",
}, {
	Name:     "MicroK8s",
	APIs:     []string{CRI, Containerd},
	Sockets:  []string{"/var/snap/microk8s/common/run/containerd.sock"},
	Services: []string{"snap.microk8s.daemon-containerd.service"},
	Configs:  []string{"/var/snap/microk8s/current/args/containerd"},
	Address:  []string{`--address[= ](/\S+)`},
	Start:    "microk8s start",
}, {
	Name:              "Docker",
	APIs:              []string{Docker},
	Sockets:           []string{"/var/run/docker.sock", "$XDG_RUNTIME_DIR/docker.sock"},
	Pipe:              "docker_engine",
	Ports:             []string{"2375", "2376"},
	PathParts:         []string{"/run/docker/containerd/"},
	Services:          []string{"docker.service", "snap.docker.dockerd.service"},
	SocketUnit:        "docker.socket",
	Process:           "dockerd",
	Configs:           []string{"/etc/docker/daemon.json"},
	InitScript:        "/etc/init.d/docker",
	LogFiles:          []string{"/var/log/docker.log", "/var/log/dockerd.log", "/tmp/dockerd.log"},
	Serving:           "API listen on ",
	PIDFiles:          []PIDFile{{"/var/run/docker.pid", "dockerd"}, {"/var/run/docker/containerd/containerd.pid", "containerd"}},
	DependsOn:         "containerd",
	BringsDependency:  true,
	DependencyAddress: `(?:--containerd[= ]|"containerd"\s*:\s*")([^\s"']+)`,
	AllAddresses:      `[\s"'=](?:-H|--host)[= ]?([^\s"']+)|"hosts"\s*:\s*\[([^\]]*)`,
	WindowsStart:      "start Docker Desktop (docker desktop start) or the Docker service (Start-Service docker)",
	WindowsLog:        "read Docker Desktop's log (docker desktop logs) or the Docker service's (Get-WinEvent -ProviderName docker)",
}, {
	Name:    "Docker Desktop",
	APIs:    []string{Docker},
	Sockets: []string{"$HOME/.docker/run/docker.sock", "$HOME/.docker/desktop/docker.sock"},
	Pipe:    "dockerDesktopLinuxEngine",
	Start:   "docker desktop start",
	Log:     "docker desktop logs",
}, {
	Name:      "Colima",
	APIs:      []string{Docker},
	Sockets:   []string{"$COLIMA_HOME/default/docker.sock", "$XDG_CONFIG_HOME/colima/default/docker.sock"},
	PathParts: []string{"colima/"},
	Start:     "colima start",
	Log:       "colima ssh -- sudo journalctl",
}, {
	Name:    "Rancher Desktop",
	APIs:    []string{Docker},
	Sockets: []string{"$HOME/.rd/docker.sock"},
	Start:   "rdctl start",
}, {
	Name:    "OrbStack",
	APIs:    []string{Docker},
	Sockets: []string{"$HOME/.orbstack/run/docker.sock"},
	Start:   "orb start",
	Log:     "orb logs docker",
}, {
	Name:      "the Podman machine",
	APIs:      []string{Docker},
	Sockets:   []string{"$HOME/.local/share/containers/podman/machine/podman.sock"},
	Pipe:      "podman-machine-default",
	PathParts: []string{"/podman/machine/", "podman-machine"},
	Start:     "podman machine start",
	Log:       "podman machine ssh journalctl",
}, {
	Name:       "Podman",
	APIs:       []string{Docker},
	Sockets:    []string{"$XDG_RUNTIME_DIR/podman/podman.sock", "/run/podman/podman.sock"},
	Services:   []string{"podman.service"},
	SocketUnit: "podman.socket",
	Process:    "podman",
	OnDemand:   true,
	OnlyIf:     []string{`podman\.service|\ssystem service\s`},
	Run:        "podman system service --time 0",
	Address:    []string{`\s((?:unix|tcp):\S+)`},
}}

const (
	// k3sServes leaves out k3s's other commands, and a unit such as k3s-backup.service.
	k3sServes     = `\sk3s(?:-agent)?\.service |k3s\s+(?:server|agent)\s`
	k3sUsesDocker = `--docker(?:=true)?\s|(?m:^docker: *"?true)`
)

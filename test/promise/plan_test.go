package promise

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// state is what a daemon does in the life of a machine.
type state string

const (
	absent state = "absent"
	ready  state = "ready"
	late   state = "late"
	// slow is a daemon that runs from the start, and waits for a helper program before it serves.
	slow state = "slow to start"
	// locked is a containerd whose database another program holds for a while.
	locked     state = "locked out at first"
	withoutCRI state = "without CRI"
	// repaired is a containerd that is restarted with CRI, or a dockerd whose socket is given to the docker group.
	repaired state = "repaired late"
	// stale is a daemon that was killed, and left its socket.
	stale           state = "stale"
	restarted       state = "stale, then started"
	crashLooping    state = "crash-looping"
	crashesThenRuns state = "crash-looping, then ready"
)

func (s state) changes() bool { return !slices.Contains([]state{absent, ready, withoutCRI, stale}, s) }

// oddity is something honest about how a daemon was started that could mislead a diagnosis.
type oddity string

const (
	ordinary          oddity = "started as usual"
	childNamespace    oddity = "in a child PID namespace"
	sidecar           oddity = "in a sibling PID namespace"
	sharedLog         oddity = "sharing its log with a script"
	inheritedLockFile oddity = "with a script's lock file open"
)

const (
	containerdSocket      = "/run/containerd/containerd.sock"
	otherContainerdSocket = "/run/other/containerd.sock"
	criDockerdSocket      = "/run/cri-dockerd.sock"
	dockerSocket          = "/var/run/docker.sock"
	otherDockerSocket     = "/run/other/docker.sock"
	podmanSocket          = "/run/podman/podman.sock"

	crictlYAML = "/etc/crictl.yaml"
	// A command line has to name these to use them.
	jobCrictlYAML  = "/etc/job/crictl.yaml"
	jobKubeadmYAML = "/etc/job/kubeadm.yaml"
	jobDockerDir   = "/etc/job/docker"
	contextName    = "build"
)

// dockerDirs are where a machine may have Docker's contexts.
var dockerDirs = []string{root.home() + "/.docker", member.home() + "/.docker", jobDockerDir}

type daemonPlan struct {
	state  state
	socket string
	// newest selects containerd 2 or Docker 29, and not Debian's.
	newest bool
	oddity oddity
}

func (d daemonPlan) String() string {
	if d.state == absent {
		return string(absent)
	}
	release := "Debian's"
	if d.newest {
		release = "the newest"
	}
	return fmt.Sprintf("%s, on %s (%s, %s)", d.state, d.socket, release, d.oddity)
}

// setting is a file that tells a program which runtime to use.
type setting struct {
	path, content string
	rootOnly      bool
	late          bool
}

// plan describes a machine and the command lines to judge on it. A seed and a number determine all of it.
type plan struct {
	number int
	// secondCRI is a containerd on cri-dockerd's socket, so that kubeadm can find two.
	containerd, dockerd, podman, secondCRI daemonPlan
	// groupMayUseCRI gives containerd's sockets to the docker group.
	groupMayUseCRI bool
	// hidesProcesses mounts /proc with hidepid, so that only root sees the daemons.
	hidesProcesses bool
	settings       []setting
	// The late settings, containerd and dockerd change in either order.
	settingsFirst, dockerdFirst bool
	// delay is the least time for which the waits see the machine as it began.
	delay time.Duration
	// crashAfter is how long a crash-looping daemon serves.
	crashAfter time.Duration
	commands   []commandLine
}

// dice makes the generator's choices.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// pick chooses evenly. A choice that is listed twice is twice as likely.
func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func newPlan(seed uint64, number int) plan {
	d := dice{rand.New(rand.NewPCG(seed, uint64(number)))}
	// Every few machines have each state once, so that a short run has them all.
	containerdStates := []state{ready, withoutCRI, late, repaired, slow, crashLooping, locked, absent, restarted, crashesThenRuns, stale}
	dockerdStates := []state{late, slow, ready, crashesThenRuns, restarted, repaired, absent, ready, crashLooping, stale}
	p := plan{
		number:         number,
		containerd:     newDaemonPlan(d, containerdStates[number%len(containerdStates)], containerdSocket, otherContainerdSocket),
		dockerd:        newDaemonPlan(d, dockerdStates[number%len(dockerdStates)], dockerSocket, otherDockerSocket),
		podman:         daemonPlan{pick(d, absent, absent, absent, ready, late), podmanSocket, true, ordinary},
		secondCRI:      daemonPlan{pick(d, absent, absent, absent, absent, ready, stale), criDockerdSocket, false, ordinary},
		groupMayUseCRI: d.chance(50),
		hidesProcesses: d.chance(25),
		settingsFirst:  d.chance(50),
		dockerdFirst:   d.chance(50),
		// The longest outlasts a grace of 5 s, and the middle one gives a diagnosis its time.
		delay:      pick(d, 0, 3*time.Second, 6500*time.Millisecond, 6500*time.Millisecond),
		crashAfter: time.Duration(20+d.IntN(200)) * time.Millisecond,
	}
	// While containerd restarts kubeadm would find one socket, and nothing could tell that the other will be back.
	if p.containerd.state == repaired {
		p.secondCRI.state = absent
	}
	p.settings = newSettings(d, p)
	for len(p.commands) < commandsPerMachine {
		command := newCommandLine(d, p)
		if !leftOut(p, command) {
			command.number = len(p.commands)
			p.commands = append(p.commands, command)
		}
	}
	return p
}

func newDaemonPlan(d dice, s state, usual, other string) daemonPlan {
	return daemonPlan{s, pick(d, usual, usual, usual, other), d.chance(50), pick(d, ordinary, ordinary, childNamespace, sidecar, sharedLog, inheritedLockFile)}
}

// someContainerdSocket is most often the one that containerd has.
func (p plan) someContainerdSocket(d dice) string {
	return pick(d, p.containerd.socket, p.containerd.socket, containerdSocket, otherContainerdSocket)
}

func (p plan) someCRISocket(d dice) string {
	if d.chance(15) {
		return criDockerdSocket
	}
	return p.someContainerdSocket(d)
}

func (p plan) someDockerSocket(d dice) string {
	return pick(d, p.dockerd.socket, p.dockerd.socket, dockerSocket, otherDockerSocket)
}

func newSettings(d dice, p plan) []setting {
	latePercent := pick(d, 0, 50)
	var settings []setting
	add := func(files ...setting) {
		late := d.chance(latePercent)
		for _, file := range files {
			file.late = late
			settings = append(settings, file)
		}
	}
	if d.chance(60) {
		add(setting{path: crictlYAML, content: crictlConfig(d, p.someCRISocket(d)), rootOnly: d.chance(20)})
	}
	add(setting{path: jobCrictlYAML, content: crictlConfig(d, p.someCRISocket(d))})
	add(setting{path: jobKubeadmYAML, content: kubeadmConfig(pick(d, "", p.someCRISocket(d), p.someCRISocket(d)))})
	for _, dir := range dockerDirs {
		if d.chance(25) {
			continue
		}
		files := []setting{dockerContext(dir, contextName, "unix://"+p.someDockerSocket(d))}
		if d.chance(40) {
			files = append(files, currentContext(dir, contextName))
		}
		add(files...)
	}
	return settings
}

func crictlConfig(d dice, socket string) string {
	config := "runtime-endpoint: unix://" + socket + "\n"
	if d.chance(30) {
		config += "image-endpoint: unix://" + socket + "\n"
	}
	return config
}

// kubeadmConfig leaves the socket to kubeadm's detection if it is empty.
func kubeadmConfig(socket string) string {
	if socket != "" {
		socket = "unix://" + socket
	}
	return fmt.Sprintf(`apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: node, criSocket: %q, imagePullPolicy: Never}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
imageRepository: %s
`, socket, kubernetesVersion, registry)
}

func dockerContext(dir, name, host string) setting {
	return setting{
		path:    fmt.Sprintf("%s/contexts/meta/%x/meta.json", dir, sha256.Sum256([]byte(name))),
		content: fmt.Sprintf(`{"Name": %q, "Metadata": {}, "Endpoints": {"docker": {"Host": %q}}}`, name, host),
	}
}

func currentContext(dir, name string) setting {
	return setting{path: dir + "/config.json", content: fmt.Sprintf(`{"currentContext": %q}`, name)}
}

func (p plan) hasSetting(matches func(setting) bool) bool {
	return slices.ContainsFunc(p.settings, matches)
}

func (p plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "containerd: %v\ndockerd: %v\nPodman's service: %s\na second CRI runtime: %s\n", p.containerd, p.dockerd, p.podman.state, p.secondCRI.state)
	fmt.Fprintf(&text, "the docker group may use CRI: %t; hidepid: %t; the first change comes after %v\n", p.groupMayUseCRI, p.hidesProcesses, p.delay)
	for _, s := range p.settings {
		fmt.Fprintf(&text, "%s (late: %t, root only: %t): %.210s\n", s.path, s.late, s.rootOnly, strings.Join(strings.Fields(s.content), " "))
	}
	return text.String()
}

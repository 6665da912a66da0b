package promise

import (
	"fmt"
	"slices"
	"strings"
)

// caller is a user of a machine. Both may use sudo and doas without a password.
type caller string

const (
	root caller = "root"
	// member is in the docker group.
	member caller = "member"
)

func (c caller) home() string { return "/home/" + string(c) }

// route is how the wait reaches the machine.
type route string

const (
	local route = "local"
	// On these two, the command runs the program on the machine.
	overSSH     route = "ssh://"
	inContainer route = "container://"
	// dockerHost runs the program on a workstation, with a Docker host or context that is ssh://.
	dockerHost route = "a remote Docker host"
)

var (
	routes   = []route{local, overSSH, inContainer, dockerHost}
	wrappers = []string{"sudo", "doas", "env", "timeout", "nice", "nohup", "time"}
)

// commandLine is one combination to judge on a machine: variables runtimewait waitArgs -- argv.
type commandLine struct {
	number  int
	program string
	route   route
	// caller is the user on the machine.
	caller    caller
	variables []string
	waitArgs  []string
	argv      []string
	needsRoot bool
}

func (c commandLine) String() string {
	line := slices.Concat(c.variables, words("runtimewait"), c.waitArgs, words("--"), c.argv)
	return fmt.Sprintf("%s (%s, as %s)", strings.Join(line, " "), c.route, c.caller)
}

// mentions reports whether any of parts is in a variable or in the command.
func (c commandLine) mentions(parts ...string) bool {
	line := strings.Join(slices.Concat(c.variables, c.argv), " ")
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(line, part) })
}

// becomesRoot reports whether the program will have rights that the wait does not have.
func (c commandLine) becomesRoot() bool {
	return c.route == local && c.caller != root && c.mentions("sudo", "doas")
}

func newCommandLine(d dice, p plan) commandLine {
	c := commandLine{caller: pick(d, root, member), route: pick(d, local, local, local, local, local, local, local, overSSH, inContainer, dockerHost)}
	switch c.route {
	case local:
		c.callLocally(d, p)
	case dockerHost:
		c.callWithRemoteDocker(d, p)
	default:
		c.callOnNode(d, p)
	}
	return c
}

func (c *commandLine) callLocally(d dice, p plan) {
	program := pick(d, append([]program{kubeadm, crictl, docker}, programs...)...)
	call := program.invoke(d, p)
	c.program = program.name
	c.needsRoot = call.needsRoot
	if d.chance(35) {
		c.variables = program.variables(d, p)
	}
	// A variable that is meant for another program must not matter.
	if d.chance(25) {
		c.variables = slices.Concat(pick(d, programs...).variables(d, p), c.variables)
	}
	for range pick(d, 0, 0, 1, 1, 1, 2, 3) {
		variables := program.variables(d, p)
		c.argv = append(c.argv, pick(d, rootWrapper(d, variables), envWrapper(d, variables), plainWrapper(d))...)
	}
	c.argv = append(c.argv, call.argv...)
}

func variableName(assignment string) string {
	name, _, _ := strings.Cut(assignment, "=")
	return name
}

func rootWrapper(d dice, variables []string) []string {
	return words(pick(d,
		"sudo", "sudo", "sudo -n -u root", "sudo -H --", "sudo -E", "sudo --preserve-env="+variableName(variables[0]), "sudo "+variables[0],
		"doas", "doas -n -u root",
	))
}

func envWrapper(d dice, variables []string) []string {
	set := strings.Join(variables, " ")
	return words(pick(d, "env A=1", "env "+set, "/usr/bin/env -- "+set, "env -u "+variableName(variables[0]), "env -i PATH="+machinePath))
}

// plainWrapper changes neither the user nor a variable.
func plainWrapper(d dice) []string {
	return words(pick(d,
		pick(d, "timeout 1h", "timeout -s KILL 1h", "timeout --kill-after=5 --foreground 3600"),
		pick(d, "nice -n 1", "nice -1", "nice --adjustment 1"),
		"nohup",
		pick(d, "time", "time -p", "time -o /dev/null -f %e"),
	))
}

// callOnNode hides the program behind ssh or docker exec, so the user has to give the API, and any socket that the program is given.
func (c *commandLine) callOnNode(d dice, p plan) {
	var socket string
	var call []string
	named := d.chance(50)
	c.program = pick(d, kubeadm, crictl, crictl, ctr, docker).name
	switch c.program {
	case kubeadm.name:
		config := pick(d, kubeadmConfigs...)
		c.waitArgs = []string{"--kubeadm-config", config.path}
		call = words("kubeadm config images pull --config " + config.path)
	case crictl.name:
		c.waitArgs = words("--api cri")
		call = words("crictl pods")
		if named {
			socket = p.someCRISocket(d)
			call = words("crictl -r unix://" + socket + " pods")
		}
	case ctr.name:
		// With no socket, any containerd would be ready, and ctr knows only one.
		c.waitArgs = words("--api containerd")
		socket = p.someContainerdSocket(d)
		call = words("ctr -a " + socket + " version")
	case docker.name:
		c.waitArgs = words("--api docker")
		call = words("docker ps")
		if named {
			socket = p.someDockerSocket(d)
			call = words("docker -H unix://" + socket + " ps")
		}
	}

	c.argv = pick(d, nil, nil, plainWrapper(d))
	if c.route == inContainer {
		c.caller = root
		c.waitArgs = append(c.waitArgs, "container://"+p.name()+socket)
		c.argv = slices.Concat(c.argv, words("docker exec "+p.name()), call)
		return
	}
	endpoint := p.sshEndpoint(c.caller) + socket
	if c.caller != root && d.chance(50) {
		endpoint += "?sudo"
		call = append(words("sudo"), call...)
	}
	c.waitArgs = append(c.waitArgs, endpoint)
	c.argv = slices.Concat(c.argv, []string{"ssh", p.sshEndpoint(c.caller)}, call)
}

// kubeadmConfigs are on the workstation and on every machine.
var kubeadmConfigs = []setting{
	{path: "/etc/kubeadm/detect.yaml", content: kubeadmConfig("")},
	{path: "/etc/kubeadm/containerd.yaml", content: kubeadmConfig(containerdSocket)},
	{path: "/etc/kubeadm/other.yaml", content: kubeadmConfig(otherContainerdSocket)},
}

// callWithRemoteDocker uses the workstation's contexts, which are named after the machine's users.
func (c *commandLine) callWithRemoteDocker(d dice, p plan) {
	call := words(pick(d, "docker ps", "docker version", "docker-compose ls", "kind get clusters"))
	c.program = call[0]
	host := p.sshEndpoint(c.caller)
	choice := pick(d, "DOCKER_HOST="+host, "DOCKER_CONTEXT="+string(c.caller))
	switch {
	case c.program == docker.name && d.chance(50):
		call = slices.Insert(call, 1, pick(d, spell(d, host, "-H"), spell(d, string(c.caller), "--context"))...)
	case d.chance(30):
		call = append([]string{"env", choice}, call...)
	default:
		c.variables = []string{choice}
	}
	c.argv = append(pick(d, nil, plainWrapper(d)), call...)
}

package promise

import "strings"

// This file has the combinations of which the command promises nothing, or only a part.
//
// A daemon's first death, and one that comes after it has served for a second, cannot be foreseen either. So a machine
// changes only when no command that works is running, and a crash loop begins with a dead daemon's socket.
//
// No machine has a tmpfs on /run. With one it would be taken for a node that boots systemd, and container:// would
// stay out of it for up to 30 s, since entering such a node too early breaks it.

// leftOut reports whether a command line is not to be judged on a machine.
func leftOut(p plan, c commandLine) bool {
	isRoot := c.caller == root || c.becomesRoot()
	switch {
	case c.needsRoot && !isRoot, c.program == kind.name && c.mentions("=podman") && !isRoot:
		// It fails whatever the runtime does.
		return true
	case c.becomesRoot() && usesRootsSettings(p, c):
		// Only the command's sudo may read which runtime it will use.
		return true
	case c.program == docker.name && c.route != local && c.route != dockerHost && !c.mentions("-H") && p.podman.state != absent:
		// The wait cannot see the program on a node, and Podman's service is a fair answer to --api docker.
		return true
	case c.program == crictl.name && c.mentions(" images", " ps") && c.mentions(" -r", "--runtime-endpoint", "_ENDPOINT=") && p.hasSetting(namesImageService):
		// These subcommands use the image service, which then stays on the file's socket. The command only warns of that,
		// since awaiting it would keep crictl info and crictl version from running.
		return true
	case c.program == kind.name && c.route == local && c.mentions("DOCKER_CONTEXT="+contextName) && !hasContextEverywhere(p):
		// While the context is missing, docker fails in such a way that kind turns to Podman, which is not what was asked for.
		return true
	}
	return false
}

func namesImageService(s setting) bool { return strings.Contains(s.content, "image-endpoint") }

func hasContextEverywhere(p plan) bool {
	for _, dir := range dockerDirs {
		if !p.hasSetting(func(s setting) bool { return !s.late && strings.HasPrefix(s.path, dir) }) {
			return false
		}
	}
	return true
}

func usesRootsSettings(p plan, c commandLine) bool {
	switch c.program {
	case crictl.name:
		return p.hasSetting(func(s setting) bool { return s.rootOnly })
	case docker.name, compose.name, kind.name:
		hasCurrentContext := p.hasSetting(func(s setting) bool { return s.path == root.home()+"/.docker/config.json" })
		return hasCurrentContext || c.mentions(contextName)
	}
	return false
}

// onlySudoMayOpen reports whether the program may reach a socket that is closed to the wait.
// We need not run such a command, but the other properties hold for it.
func onlySudoMayOpen(p plan, c commandLine) bool {
	if !c.becomesRoot() {
		return false
	}
	switch c.program {
	case kubeadm.name, crictl.name, ctr.name:
		return !p.groupMayUseCRI
	case podman.name:
		return c.mentions("--url", "--remote", "CONTAINER_HOST")
	}
	return p.dockerd.state == repaired
}

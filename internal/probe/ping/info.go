package ping

import "github.com/runtimewait/runtimewait/internal/probe"

// Info is the part of Docker's info that is used, from /info or from the docker CLI.
type Info struct {
	ServerVersion, CgroupDriver string
	// dockerd requests containerd's commit each time, and says N/A if that fails.
	ContainerdCommit struct{ ID string }
}

// AddTo fills in the facts that the info has.
func (i Info) AddTo(facts *probe.Facts) {
	facts.CgroupDriver = i.CgroupDriver
	facts.LostContainerd = i.ContainerdCommit.ID == "N/A" && facts.Name == "docker" // Podman has none to lose
}

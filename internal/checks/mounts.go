package checks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// mount is one line of mountinfo.
type mount struct {
	id, point     string
	shared, slave bool
}

// requirement is a path and the propagation that it must allow.
type requirement struct {
	path    string
	slaveOK bool
	// otherwise is the result when it does not.
	otherwise Result
}

func checkMounts(config Config, runtime facts, n node) Finding {
	daemon, err := n.mountingProcess()
	if err != nil {
		return unreadable(err)
	}
	// The daemon's namespace counts, which is not always the caller's. A path that does not exist yet is judged by its nearest parent.
	mounts, err := readMounts(n.withRoot(""), daemon+"/mountinfo")
	if err != nil {
		return unreadable(err)
	}
	required := []requirement{{path: "/", otherwise: Warn}}
	for _, path := range config.SharedMounts {
		required = append(required, requirement{path: path, otherwise: Fail})
	}
	for _, path := range config.SlaveMounts {
		required = append(required, requirement{path: path, slaveOK: true, otherwise: Fail})
	}
	var findings []Finding
	for _, r := range required {
		resolved, err := n.resolve(daemon+"/root", r.path)
		if err != nil {
			findings = append(findings, unreadable(err))
			continue
		}
		findings = append(findings, r.judge(resolved, mounts))
	}
	finding := worst(findings...)
	if finding.Result != Unknown {
		finding.Message += fmt.Sprintf(" (as %s sees it, in %s/mountinfo)", runtime.title(), daemon)
	}
	if finding.Result == Warn || finding.Result == Fail {
		finding.Hint = mountFix(n, mounts)
	}
	return finding
}

func (r requirement) judge(resolved string, mounts []mount) Finding {
	name := r.path
	if resolved != r.path {
		name += " (" + resolved + ")"
	}
	wanted := "shared"
	if r.slaveOK {
		wanted = "shared or slave"
	}
	holders := mountsOf(resolved, mounts)
	if len(holders) == 0 {
		return Finding{Result: Unknown, Message: "no mount holds " + name}
	}
	for _, m := range holders {
		if !m.shared && (!r.slaveOK || !m.slave) {
			return Finding{Result: r.otherwise, Message: fmt.Sprintf("%s is mounted on %s, which is not a %s mount", name, m.point, wanted)}
		}
	}
	return Finding{Result: Pass, Message: fmt.Sprintf("%s is on a %s mount", name, wanted)}
}

// mountsOf returns the mount that the runtimes test for path, then the one that really holds it.
// They go by raw prefix, and most take the first of several mounts on one point, though the last is on top.
func mountsOf(path string, mounts []mount) []mount {
	var tested, actual mount
	for _, m := range mounts {
		rest, isPrefix := strings.CutPrefix(path, m.point)
		if isPrefix && len(m.point) > len(tested.point) {
			tested = m
		}
		if isPrefix && len(m.point) >= len(actual.point) && (m.point == "/" || rest == "" || rest[0] == '/') {
			actual = m
		}
	}
	return slices.DeleteFunc([]mount{tested, actual}, func(m mount) bool { return m.point == "" })
}

// mountFix chooses the fix by whether the daemon shares the namespaces of PID 1.
func mountFix(n node, daemonMounts []mount) string {
	const onService = "if its systemd unit makes that, set MountFlags=shared there and restart it"
	onHost := "make the node's mounts shared" + n.command("mount", "--make-rshared", "/") + ", and have that run at boot"
	hostMounts, err := readMounts(n, "/proc/1/mountinfo")
	switch {
	case err == nil && sameNamespace(daemonMounts, hostMounts):
		return onHost
	case errors.Is(checkSameUserNamespace(n), errOtherUserNamespace):
		// The kernel turns the shared mounts that a user namespace inherits into slaves.
		return "the daemon is in a user namespace, as rootless Docker is, and cannot share mounts with the node: " +
			"if containers need that, use a daemon that runs as root"
	case err != nil:
		return onHost + "; the daemon may also have a mount namespace of its own: " + onService
	}
	return "the daemon has a mount namespace of its own: " + onService
}

// sameNamespace relies on a mount's ID being in one namespace only.
func sameNamespace(a, b []mount) bool {
	return slices.ContainsFunc(b, func(m mount) bool { return m.id == a[0].id })
}

func readMounts(n node, name string) ([]mount, error) {
	content, err := n.read(name)
	if err != nil {
		return nil, err
	}
	mounts := parseMounts(content)
	if len(mounts) == 0 {
		return nil, fmt.Errorf("%s lists no mount", name)
	}
	return mounts, nil
}

// parseMounts is ours because moby/sys/mountinfo parses only on Linux, and a node can be checked from anywhere.
func parseMounts(content string) []mount {
	const firstOptional = 6
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var mounts []mount
	for line := range strings.Lines(content) {
		head, _, complete := strings.Cut(line, " - ")
		fields := strings.Split(head, " ")
		if !complete || len(fields) < firstOptional || !strings.HasPrefix(fields[4], "/") {
			continue
		}
		m := mount{id: fields[0], point: unescape.Replace(fields[4])}
		for _, optional := range fields[firstOptional:] {
			m.shared = m.shared || strings.HasPrefix(optional, "shared:")
			m.slave = m.slave || strings.HasPrefix(optional, "master:")
		}
		mounts = append(mounts, m)
	}
	return mounts
}

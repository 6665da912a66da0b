package runtimes

import (
	"path"
	"slices"
	"strings"
)

// Named returns the first runtime of that name, or one with no name.
func Named(name string) Entry {
	for _, r := range All {
		if r.Name == name {
			return r
		}
	}
	return Entry{}
}

// IsDaemon reports whether a process's name is that of a runtime's daemon, or a variant of it such as k3s-server.
func IsDaemon(processName string) bool {
	return slices.ContainsFunc(All, func(r Entry) bool { return r.Process != "" && strings.Contains(processName, r.Process) })
}

// Serves reports whether the runtime has an API. An empty api stands for any.
func (r Entry) Serves(api string) bool { return api == "" || slices.Contains(r.APIs, api) }

// ProcessNames are the names that the kernel may have for Process. k3s renames itself after its command.
func (r Entry) ProcessNames() []string {
	switch {
	case r.Process == "":
		return nil
	case r.Supervisor:
		return []string{r.Process, r.Process + "-server", r.Process + "-agent"}
	}
	return []string{r.Process}
}

// HasService reports whether a systemd unit is one of its Services.
func (r Entry) HasService(unit string) bool {
	return slices.ContainsFunc(r.Services, func(pattern string) bool {
		matches, _ := path.Match(pattern, unit) // the catalog has no bad pattern
		return matches
	})
}

// Patterns returns all of its regular expressions.
func (r Entry) Patterns() []string {
	return slices.Concat(r.Address, r.OnlyIf, r.Unless, []string{r.AllAddresses, r.DependencyAddress})
}

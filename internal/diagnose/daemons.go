package diagnose

import (
	"regexp"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// daemon is an entry of the catalog.
type daemon = runtimes.Runtime

// catalogPatterns has the catalog's regular expressions, compiled, by their text.
var catalogPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for _, d := range runtimes.All {
		for _, expr := range append([]string{d.AllAddresses, d.OnlyIf, d.Unless}, d.Address...) {
			patterns[expr] = regexp.MustCompile(expr)
		}
	}
	return patterns
})

// configuredAddresses returns what a daemon's arguments and config make it listen on, or nothing if they leave the default.
// It is "none" for a supervisor that does not run this runtime.
func configuredAddresses(d daemon, settings string) []string {
	patterns := catalogPatterns()
	if !patterns[d.OnlyIf].MatchString(settings) || d.Unless != "" && patterns[d.Unless].MatchString(settings) {
		return []string{"none"}
	}
	for _, expr := range d.Address {
		if all := patterns[expr].FindAllStringSubmatch(settings, -1); all != nil {
			return all[len(all)-1][1:]
		}
	}
	if d.AllAddresses == "" {
		return nil
	}
	var addresses []string
	isSeparator := func(r rune) bool { return strings.ContainsRune("\", \t\n", r) }
	for _, match := range patterns[d.AllAddresses].FindAllStringSubmatch(settings, -1) {
		addresses = append(addresses, strings.FieldsFunc(strings.Join(match[1:], " "), isSeparator)...)
	}
	return addresses
}

// scopeOf returns the systemd instance that would own a socket.
func scopeOf(socket string) scope {
	if runtimes.UserDirectory(socket) != "" {
		return user
	}
	return system
}

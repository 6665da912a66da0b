package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// daemon is an entry of the catalog.
type daemon = runtimes.Entry

// catalogPatterns has the catalog's regular expressions, compiled, by their text.
var catalogPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for _, d := range runtimes.All {
		for _, expr := range d.Patterns() {
			patterns[expr] = regexp.MustCompile(expr)
		}
	}
	return patterns
})

// isEnabled reports whether arguments and config make a program run this runtime at all.
func isEnabled(d daemon, settings string) bool {
	matches := func(expr string) bool { return catalogPatterns()[expr].MatchString(settings) }
	for _, expr := range d.OnlyIf {
		if !matches(expr) {
			return false
		}
	}
	return !slices.ContainsFunc(d.Unless, matches)
}

// configuredAddresses returns what a daemon's arguments and config make it listen on, or nothing if they leave the default.
// It is "none" for a program that does not run this runtime.
func configuredAddresses(d daemon, settings string) []string {
	if !isEnabled(d, settings) {
		return []string{"none"}
	}
	for _, expr := range d.Address {
		if address := lastMatch(expr, settings); address != "" {
			return []string{canonical(address)}
		}
	}
	if d.AllAddresses == "" {
		return nil
	}
	var addresses []string
	isSeparator := func(r rune) bool { return strings.ContainsRune("\", \t\n", r) }
	for _, match := range catalogPatterns()[d.AllAddresses].FindAllStringSubmatch(settings, -1) {
		for _, address := range strings.FieldsFunc(strings.Join(match[1:], " "), isSeparator) {
			if address == "unix://" { // dockerd's word for its default
				address = d.DefaultSocket("")
			}
			addresses = append(addresses, canonical(address))
		}
	}
	return addresses
}

// lastMatch returns what one of the catalog's expressions captures last, or "".
func lastMatch(expr, settings string) string {
	all := catalogPatterns()[expr].FindAllStringSubmatch(settings, -1)
	if expr == "" || all == nil {
		return ""
	}
	return all[len(all)-1][1]
}

// canonical spells a socket's address one way, and leaves a TCP address as it is.
func canonical(address string) string {
	if isTCP(address) {
		return address
	}
	return runtimes.Canonical(address)
}

func isTCP(address string) bool { return strings.HasPrefix(address, "tcp://") }

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// scopeOf returns the systemd instance that would own a socket.
func scopeOf(socket string) scope {
	if runtimes.UserDirectory(socket) != "" {
		return user
	}
	return system
}

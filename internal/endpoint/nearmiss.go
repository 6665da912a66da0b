package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// explainBareWord guesses what was meant by an endpoint with no colon and no leading slash.
func explainBareWord(s string) error {
	scheme, rest, _ := strings.Cut(s, "//")
	switch {
	case strings.HasPrefix(s, "~"), strings.HasPrefix(s, "$"):
		return errors.New("no shell has expanded its ~ or $; write the socket's whole path")
	case rest != "" && consistsOf(scheme, isLetter):
		return fmt.Errorf("the colon is missing; write %s://%s", scheme, rest)
	case strings.Contains(s, "/"):
		return fmt.Errorf("a path begins with / or ./; write /%s or ./%s", s, s)
	case strings.HasSuffix(s, ".sock"):
		return fmt.Errorf("a path begins with / or ./; write ./%s", s)
	case strings.Contains(s, "@"):
		return fmt.Errorf("the scheme is missing; write ssh://%s", s)
	}
	return fmt.Errorf("the scheme or port is missing; write container://%s for a node, tcp://%s:2375 for a host, or ./%s for a socket", s, s, s)
}

// explainScheme guesses what was meant by a scheme that does not exist.
func explainScheme(scheme Scheme, body string) error {
	var instead string
	switch {
	case scheme == "fd":
		return errors.New("fd:// is how a daemon takes a socket from systemd; write that socket's path, such as unix:///var/run/docker.sock")
	case strings.HasPrefix(body, "/"):
		instead = "unix://" + body
	case strings.Contains(body, ":"):
		instead = "tcp://" + body
	case scheme == "docker", scheme == "kind", scheme == "podman", scheme == "node":
		instead = "container://" + orName(body)
	default:
		instead = "unix://, npipe://, tcp://, http://, https://, container:// or ssh://"
	}
	return fmt.Errorf("the scheme %q is unknown; write %s", scheme, instead)
}

func orName(s string) string { return cmp.Or(s, "NAME") }

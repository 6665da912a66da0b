// Package discover finds the runtime that this machine's settings name.
package discover

import (
	"fmt"
	"os"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// WellKnown is the source of an endpoint that no setting names.
const WellKnown = "well-known sockets"

// Setting is an endpoint that a variable or a file names.
type Setting struct {
	Endpoint endpoint.Endpoint
	Source   string
	API      string
	TLS      *dial.TLS // nil for none
	// ForDockerCLI is set for DOCKER_HOST and a Docker context, whose ssh:// is the docker CLI's.
	ForDockerCLI bool
}

// FromSettings returns the first setting that is present and fits api, or nil. An empty api takes all.
// root goes before every system path.
func FromSettings(root, api string) (*Setting, error) {
	for _, source := range []struct {
		api  string
		read func() (*Setting, error)
	}{
		{runtimes.CRI, func() (*Setting, error) { return fromVariable("CONTAINER_RUNTIME_ENDPOINT", endpoint.Parse) }},
		{runtimes.CRI, func() (*Setting, error) { return fromCrictlConfig(root) }},
		{runtimes.Containerd, func() (*Setting, error) { return fromVariable("CONTAINERD_ADDRESS", endpoint.Parse) }},
		{runtimes.Docker, fromDockerHost},
		{runtimes.Docker, fromDockerContext},
		{runtimes.Docker, func() (*Setting, error) { return fromVariable("CONTAINER_HOST", parsePodmanHost) }},
	} {
		if api != "" && api != source.api {
			continue
		}
		setting, err := source.read()
		if setting != nil {
			setting.API = source.api
		}
		if setting != nil || err != nil {
			return setting, err
		}
	}
	return nil, nil
}

type parser func(string) (endpoint.Endpoint, error)

func fromVariable(name string, parse parser) (*Setting, error) {
	return newSetting(name, getenv(name), parse)
}

// newSetting returns nil for an empty value.
func newSetting(source, value string, parse parser) (*Setting, error) {
	if strings.TrimSpace(value) == "" {
		return nil, nil
	}
	parsed, err := parse(value)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: %w", source, text.Sanitize(text.RedactAddress(value)), err)
	}
	if parsed.Scheme == endpoint.Auto || parsed.Scheme == endpoint.Container {
		return nil, fmt.Errorf("%s is %q, but a setting must name a socket or a host", source, parsed)
	}
	return &Setting{Endpoint: parsed, Source: source}, nil
}

func getenv(name string) string { return endpoint.Trim(os.Getenv(name)) }

package discover

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Setting is an endpoint that a flag, a variable or a file names.
type Setting struct {
	Endpoint endpoint.Endpoint
	Source   string
	TLS      *dial.TLS // nil for none
	// ForDockerCLI is set for DOCKER_HOST and a Docker context, whose ssh:// is the docker CLI's.
	ForDockerCLI bool
}

// source reads one setting, given a command's environment and flags. It returns nil if that is not set.
type source func(Env, flags) (*Setting, error)

// passedOver is the error for a file that counts as absent, though it is there. A setting may come with it.
type passedOver struct{ cause error }

func (p passedOver) Error() string { return "a file was passed over: " + p.cause.Error() }

// unreadable returns the error for a file that could not be read. Only one that the caller may not read is passed over.
func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return passedOver{err}
	}
	return err
}

// notThereYet is the error for a setting that names a file or a context which does not exist.
func notThereYet(setting, what string) *fault.Error {
	return fault.Wrapf(fault.SettingMissing, fs.ErrNotExist, "%s names %s, which does not exist", setting, text.Sanitize(what))
}

var (
	criVariable        = variable("CONTAINER_RUNTIME_ENDPOINT", endpoint.Parse)
	containerdVariable = variable("CONTAINERD_ADDRESS", parseContainerdAddress)
	podmanVariable     = variable("CONTAINER_HOST", parsePodmanHost)
)

type parser func(string) (endpoint.Endpoint, error)

func variable(name string, parse parser) source {
	return func(env Env, _ flags) (*Setting, error) { return env.newSetting(name, env.get(name), parse) }
}

// option is the source for a program's flag. The first name is its long one.
func option(program string, parse parser, names ...string) source {
	return func(env Env, given flags) (*Setting, error) {
		return env.newSetting(program+"'s --"+names[0], given.last(names...), parse)
	}
}

// newSetting returns nil for an empty value.
func (e Env) newSetting(source, value string, parse parser) (*Setting, error) {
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
	if parsed.IsRelative() && e.dir != "" {
		parsed.Path, _ = filepath.Abs(e.path(parsed.Path)) // with no working directory, nothing is found there
	}
	return &Setting{Endpoint: parsed, Source: source}, nil
}

// parseContainerdAddress also takes a relative path with no "./", as ctr does.
func parseContainerdAddress(value string) (endpoint.Endpoint, error) {
	parsed, err := endpoint.Parse(value)
	if err != nil && !strings.ContainsAny(value, ":~$") && !strings.HasPrefix(value, "/") {
		return endpoint.Parse("./" + value)
	}
	return parsed, err
}

// parsePodmanHost takes the spellings that Podman does: unix://run/x.sock for /run/x.sock, and the query ?secure=True.
func parsePodmanHost(value string) (endpoint.Endpoint, error) {
	if address, query, _ := strings.Cut(value, "?"); strings.HasPrefix(query, "secure=") {
		value = address
	}
	parsed, err := endpoint.Parse(value)
	if path, isSocket := strings.CutPrefix(value, "unix://"); err != nil && isSocket {
		return endpoint.Parse("unix:///" + path)
	}
	return parsed, err
}

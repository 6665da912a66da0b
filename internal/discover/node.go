package discover

import (
	"fmt"
	"io/fs"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// NodeSettings is what the files of another Linux machine say. Its variables are not read.
type NodeSettings struct {
	// CrictlYAML is the start of [NodeCrictlConfig]. CrictlForbidden says that the caller may not read it.
	CrictlYAML      string
	CrictlForbidden bool
	// DockerContext is the current one of the user who runs commands there, or "".
	// DockerHost is its socket, or only the scheme of another address, or "" if the context does not exist.
	DockerContext, DockerHost string
}

// OnNode is [Choose] for another Linux machine.
func OnNode(api string, node NodeSettings) Choice {
	choice := Choice{API: api, Sockets: runtimes.NodeSockets(api)}
	choice.readFirst([]apiSource{{runtimes.CRI, node.crictlConfig}, {runtimes.Docker, node.dockerContext}})
	return choice
}

func (n NodeSettings) crictlConfig(env Env, _ flags) (*Setting, error) {
	if n.CrictlForbidden {
		return nil, passedOver{fmt.Errorf("%s: %w", NodeCrictlConfig, fs.ErrPermission)}
	}
	setting, err := parseCrictlConfig(env, NodeCrictlConfig, []byte(n.CrictlYAML))
	if setting != nil && !isWholePath(setting.Endpoint) {
		err = fmt.Errorf("%s names %s, which is not a socket's whole path", NodeCrictlConfig, setting.Endpoint)
	}
	if err != nil {
		return nil, passedOver{err} // the node's crictl cannot use it either
	}
	return setting, nil
}

func (n NodeSettings) dockerContext(Env, flags) (*Setting, error) {
	source := fmt.Sprintf("the Docker context %q", text.Sanitize(n.DockerContext))
	socket, err := parseDockerHost(n.DockerHost)
	switch {
	case n.DockerContext == "", n.DockerContext == "default":
		return nil, nil
	case n.DockerHost == "":
		return nil, fault.Newf(fault.SettingMissing, "the node's ~/.docker/config.json names %s, which does not exist or cannot be read", source)
	case err != nil, !isWholePath(socket):
		return nil, passedOver{fmt.Errorf("%s names no socket on the node", source)}
	}
	return &Setting{Endpoint: socket, Source: source}, nil
}

func isWholePath(e endpoint.Endpoint) bool { return e.Scheme == endpoint.Unix && !e.IsRelative() }

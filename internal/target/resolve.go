package target

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

func resolve(spelled string, o Options, wake func()) (machine, error) {
	e, err := endpoint.Parse(spelled)
	if err != nil {
		return machine{}, fmt.Errorf("the endpoint is not valid: %w", err)
	}
	var m machine
	switch {
	case o.Dialer != nil || o.Exec != nil:
		m, err = custom(e, o)
	case e.Scheme == endpoint.Container:
		m, err = inContainer(e, o, wake)
	case o.DockerClient != nil && (e.Scheme != endpoint.Auto || o.API != "" && o.API != runtimes.Docker):
		err = fault.Newf(fault.BadOption, "WithDockerClient needs a container:// endpoint, or auto and the Docker API")
	default:
		m, err = direct(e, o, wake)
	}
	m.place.Name, m.place.API = cmp.Or(m.place.Name, e.String()), cmp.Or(m.place.API, o.API)
	m.place.OS = cmp.Or(m.place.OS, "linux")
	return m, err
}

// direct resolves an endpoint that this machine reaches by itself, or with the caller's Docker client.
func direct(e endpoint.Endpoint, o Options, wake func()) (machine, error) {
	if o.DockerClient != nil {
		return dockerClient(o)
	}
	if e.Scheme != endpoint.Auto {
		return address(discover.Setting{Endpoint: e, API: o.API, TLS: discover.DockerTLS(e.Scheme)}, o, wake)
	}
	setting, err := discover.FromSettings(o.API)
	if err != nil {
		return machine{}, fault.From(err, fault.BadSetting)
	}
	var m machine
	if setting == nil {
		m = local(runtimes.LocalSockets(discover.Root, o.API), wake)
		m.place.Source, m.place.Discovers, m.place.Renames = discover.WellKnown, true, true
	} else {
		m, err = address(*setting, o, wake)
		m.place.Name, m.place.Source, m.place.API = setting.Endpoint.String(), setting.Source, setting.API
	}
	// The file may have named another engine, had it been valid.
	if setting == nil && (o.API == "" || o.API == runtimes.Docker) || setting != nil && setting.Source == "CONTAINER_HOST" {
		if ignored := discover.IgnoredDockerConfig(); ignored != nil {
			location := m.hooks.complete().Location
			m.hooks.Location = func() string {
				return fmt.Sprintf("%s (Docker's config was ignored, as the docker CLI ignores it: %v)", location(), ignored)
			}
		}
	}
	return m, err
}

func address(s discover.Setting, o Options, wake func()) (machine, error) {
	switch err := s.Endpoint.CheckLocal(runtime.GOOS); {
	case err != nil:
		return machine{}, err
	case s.Endpoint.IsTCP():
		return tcp(s.Endpoint, cmp.Or(o.TLS, s.TLS), nil)
	case s.Endpoint.Scheme == endpoint.SSH:
		return ssh(s, o, wake), nil
	}
	return local([]runtimes.Socket{{Endpoint: s.Endpoint}}, wake), nil
}

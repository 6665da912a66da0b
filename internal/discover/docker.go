package discover

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// dockerDaemon is the one that the docker CLI dials, given its global flags. There always is one.
func dockerDaemon(env Env, given flags) (*Setting, error) {
	hosts := given.all("host", "H")
	context := given.last("context", "c")
	switch {
	case len(hosts) > 1, len(hosts) == 1 && context != "":
		return nil, errors.New("docker takes only one -H or --context")
	case len(hosts) == 1:
		return dockerHost(env, given, "docker's -H", hosts[0])
	case context != "":
		return dockerContext(env, given, "docker's --context", context)
	}

	setting, err := dockerVariables(env, given)
	if setting == nil && err == nil {
		setting, err = dockerCurrentContext(env, given)
	}
	if setting == nil && (err == nil || errors.As(err, new(passedOver))) {
		setting = defaultDockerDaemon(env, given)
	}
	return setting, err
}

func dockerVariables(env Env, given flags) (*Setting, error) {
	if host := env.get("DOCKER_HOST"); host != "" {
		return dockerHost(env, given, "DOCKER_HOST", host)
	}
	if context := env.get("DOCKER_CONTEXT"); context != "" {
		return dockerContext(env, given, "DOCKER_CONTEXT", context)
	}
	return nil, nil
}

// dockerHost takes an empty value for the default daemon.
func dockerHost(env Env, given flags, source, value string) (*Setting, error) {
	setting, err := env.newSetting(source, value, parseDockerHost)
	if err != nil {
		return nil, err
	}
	if setting == nil {
		return defaultDockerDaemon(env, given), nil
	}
	setting.TLS = dockerTLS(env, given, setting.Endpoint.Scheme)
	setting.ForDockerCLI = true
	return setting, nil
}

func defaultDockerDaemon(env Env, given flags) *Setting {
	setting := &Setting{Source: "docker's default", ForDockerCLI: true, TLS: dockerTLS(env, given, endpoint.TCP)}
	switch {
	case setting.TLS != nil:
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.TCP, Host: "localhost", Port: "2376"}
	case runtime.GOOS == "windows":
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.Pipe, Path: "//./pipe/docker_engine"}
	default:
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.Unix, Path: env.Root + "/var/run/docker.sock"}
	}
	return setting
}

// parseDockerHost fills in the parts that the docker CLI lets people leave out.
func parseDockerHost(value string) (endpoint.Endpoint, error) {
	parsed, err := endpoint.Parse(value)
	if err == nil {
		return parsed, nil
	}
	host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(value), "tcp://"), "/")
	switch {
	case host == "unix:/" && runtime.GOOS != "windows":
		return endpoint.Endpoint{Scheme: endpoint.Unix, Path: "/var/run/docker.sock"}, nil
	case strings.Contains(host, "/"), strings.HasSuffix(host, ".sock"):
		return parsed, err
	}
	if withPort, portErr := endpoint.Parse("tcp://" + strings.TrimSuffix(host, ":") + ":2375"); portErr == nil {
		return withPort, nil
	}
	return parsed, err
}

// DockerTLS reads Docker's TLS variables as the docker CLI does, for an endpoint of the given scheme.
// It returns nil when they leave TLS off.
func (e Env) DockerTLS(scheme endpoint.Scheme) *dial.TLS { return dockerTLS(e, nil, scheme) }

func dockerTLS(env Env, given flags, scheme endpoint.Scheme) *dial.TLS {
	if scheme != endpoint.TCP && scheme != endpoint.HTTPS {
		return nil
	}
	isOn := func(name, variable string) bool {
		if given.has(name) {
			return given.isOn(name)
		}
		return env.get(variable) != ""
	}
	certPath := env.path(env.get("DOCKER_CERT_PATH"))
	dir := cmp.Or(certPath, dockerConfigDir(env, nil)) // docker's --config does not move these
	files := &dial.TLS{
		CA:           cmp.Or(env.path(given.last("tlscacert")), filepath.Join(dir, "ca.pem")),
		Cert:         cmp.Or(env.path(given.last("tlscert")), filepath.Join(dir, "cert.pem")),
		Key:          cmp.Or(env.path(given.last("tlskey")), filepath.Join(dir, "key.pem")),
		OptionalCert: given.last("tlscert") == "",
	}
	switch {
	case isOn("tlsverify", "DOCKER_TLS_VERIFY"), scheme == endpoint.HTTPS && certPath != "":
		return files
	case scheme == endpoint.HTTPS:
		return nil
	case given.has("tlsverify"):
		files.UnverifiedBecause = "docker has --tlsverify=false"
	case !isOn("tls", "DOCKER_TLS"):
		return nil
	case given.has("tls"):
		files.UnverifiedBecause = "docker has --tls without --tlsverify"
	default:
		files.UnverifiedBecause = "DOCKER_TLS is set without DOCKER_TLS_VERIFY"
	}
	files.CA = ""
	return files
}

// DockerAPIVersion returns the API version that DOCKER_API_VERSION forces on Docker's clients, or "".
func (e Env) DockerAPIVersion() string { return e.get("DOCKER_API_VERSION") }

// DindCertPath returns where docker:dind puts a client's TLS files, or "" if DOCKER_TLS_CERTDIR is not set.
func (e Env) DindCertPath() string {
	if dir := e.get("DOCKER_TLS_CERTDIR"); dir != "" {
		return strings.TrimSuffix(dir, "/") + "/client"
	}
	return ""
}

package discover

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// DockerDefault is the source of the daemon that the docker CLI dials when nothing names one.
const DockerDefault = "docker's default"

// DockerCLI has the global flags of a docker command. With the zero value, only variables and files count.
type DockerCLI struct {
	ConfigDir, Context string
	Hosts              []string
	// TLS and TLSVerify are nil if the flag is not given.
	TLS, TLSVerify *bool
	CA, Cert, Key  string
}

// Daemon returns the one that the command will dial. root goes before the default socket's path.
func (c *DockerCLI) Daemon(root string) (*Setting, error) {
	if len(c.Hosts) > 1 || len(c.Hosts) == 1 && c.Context != "" {
		return nil, errors.New("docker takes only one -H or --context")
	}
	source := "DOCKER_HOST"
	host := getenv(source)
	if len(c.Hosts) == 1 {
		source = "docker's -H"
		host = c.Hosts[0]
	}
	hasHost := len(c.Hosts) == 1 || host != ""
	if c.Context != "" || !hasHost {
		setting, err := c.fromContext()
		if setting != nil || err != nil {
			return setting, err
		}
	}
	// This is the context named "default".
	setting, err := c.fromHost(source, host)
	if setting != nil || err != nil {
		return setting, err
	}
	return c.defaultDaemon(root), nil
}

func (c *DockerCLI) defaultDaemon(root string) *Setting {
	setting := &Setting{Source: DockerDefault, ForDockerCLI: true, TLS: c.tls(endpoint.TCP)}
	switch {
	case setting.TLS != nil:
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.TCP, Host: "localhost", Port: "2376"}
	case runtime.GOOS == "windows":
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.Pipe, Path: "//./pipe/docker_engine"}
	default:
		setting.Endpoint = endpoint.Endpoint{Scheme: endpoint.Unix, Path: root + "/var/run/docker.sock"}
	}
	return setting
}

// tls returns nil if the flags and variables leave TLS off for an endpoint of that scheme.
func (c *DockerCLI) tls(scheme endpoint.Scheme) *dial.TLS {
	if scheme != endpoint.TCP && scheme != endpoint.HTTPS {
		return nil
	}
	certPath := getenv("DOCKER_CERT_PATH")
	dir := cmp.Or(certPath, dockerConfigDir()) // docker's --config does not move these
	files := &dial.TLS{
		CA:           cmp.Or(c.CA, filepath.Join(dir, "ca.pem")),
		Cert:         cmp.Or(c.Cert, filepath.Join(dir, "cert.pem")),
		Key:          cmp.Or(c.Key, filepath.Join(dir, "key.pem")),
		OptionalCert: c.Cert == "",
	}
	switch {
	case flagOrVariable(c.TLSVerify, "DOCKER_TLS_VERIFY"), scheme == endpoint.HTTPS && certPath != "":
		return files
	case scheme == endpoint.HTTPS:
		return nil
	case c.TLSVerify != nil:
		files.UnverifiedBecause = "docker has --tlsverify=false"
	case !flagOrVariable(c.TLS, "DOCKER_TLS"):
		return nil
	case c.TLS != nil:
		files.UnverifiedBecause = "docker has --tls without --tlsverify"
	default:
		files.UnverifiedBecause = "DOCKER_TLS is set without DOCKER_TLS_VERIFY"
	}
	files.CA = ""
	return files
}

func flagOrVariable(flag *bool, variable string) bool {
	if flag != nil {
		return *flag
	}
	return getenv(variable) != ""
}

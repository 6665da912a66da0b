package discover

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
)

func fromDockerHost() (*Setting, error) {
	return new(DockerCLI).fromHost("DOCKER_HOST", getenv("DOCKER_HOST"))
}

// fromHost returns nil for an empty value.
func (c *DockerCLI) fromHost(source, value string) (*Setting, error) {
	setting, err := newSetting(source, value, parseDockerHost)
	if setting != nil {
		setting.TLS = c.tls(setting.Endpoint.Scheme)
		setting.ForDockerCLI = true
	}
	return setting, err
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
func DockerTLS(scheme endpoint.Scheme) *dial.TLS { return new(DockerCLI).tls(scheme) }

// DockerAPIVersion returns the API version that DOCKER_API_VERSION forces on Docker's clients, or "".
func DockerAPIVersion() string { return getenv("DOCKER_API_VERSION") }

// DindCertPath returns where docker:dind puts a client's TLS files, or "" if DOCKER_TLS_CERTDIR is not set.
func DindCertPath() string {
	if dir := getenv("DOCKER_TLS_CERTDIR"); dir != "" {
		return strings.TrimSuffix(dir, "/") + "/client"
	}
	return ""
}

func dockerConfigDir() string {
	if dir := getenv("DOCKER_CONFIG"); dir != "" {
		return dir
	}
	return filepath.Join(dockerHome(), ".docker")
}

// dockerHome is the docker CLI's: without HOME, as in a systemd unit or cloud-init, it is the one in /etc/passwd.
func dockerHome() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if current, err := user.Current(); err == nil {
		return current.HomeDir
	}
	return ""
}

func currentContext(configDir string) (string, error) {
	config, err := readJSON[struct{ CurrentContext string }](filepath.Join(configDir, "config.json"))
	return config.CurrentContext, err
}

// IgnoredDockerConfig returns why Docker's config.json was passed over, as the docker CLI does, or nil.
func IgnoredDockerConfig() error {
	if _, err := currentContext(dockerConfigDir()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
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

func fromDockerContext() (*Setting, error) { return new(DockerCLI).fromContext() }

func (c *DockerCLI) contextName(configDir string) (name, namedBy string) {
	if c.Context != "" {
		return c.Context, "--context"
	}
	if name := getenv("DOCKER_CONTEXT"); name != "" {
		return name, "DOCKER_CONTEXT"
	}
	name, _ = currentContext(configDir) // see IgnoredDockerConfig
	return name, filepath.Join(configDir, "config.json")
}

// fromContext returns nil for the default context.
func (c *DockerCLI) fromContext() (*Setting, error) {
	configDir := cmp.Or(c.ConfigDir, dockerConfigDir())
	name, namedBy := c.contextName(configDir)
	if name == "" || name == "default" {
		return nil, nil
	}
	source := fmt.Sprintf("Docker context %q", name)
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	metaPath := filepath.Join(configDir, "contexts", "meta", id, "meta.json")
	meta, err := readJSON[contextMeta](metaPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s names the %s, which does not exist (see docker context ls)", namedBy, source)
	}
	if err != nil {
		return nil, err
	}
	docker := meta.Endpoints.Docker
	setting, err := newSetting(source, docker.Host, parseDockerHost)
	if err != nil {
		return nil, err
	}
	if setting == nil {
		return nil, fmt.Errorf("%s has no Docker host in %s", source, metaPath)
	}
	setting.ForDockerCLI = true
	setting.TLS = contextTLS(filepath.Join(configDir, "contexts", "tls", id, "docker"), docker.SkipTLSVerify)
	return setting, nil
}

type contextMeta struct {
	Endpoints struct {
		Docker struct {
			Host          string
			SkipTLSVerify bool
		}
	}
}

func contextTLS(dir string, skipVerify bool) *dial.TLS {
	files := dial.TLS{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem"), OptionalCert: true}
	ca := filepath.Join(dir, "ca.pem")
	switch {
	case skipVerify:
		files.UnverifiedBecause = "the Docker context sets SkipTLSVerify"
	case mayExist(ca):
		files.CA = ca
	case !mayExist(files.Cert):
		return nil
	}
	return &files
}

// mayExist is true for a file that cannot be looked at, so that TLS is not dropped for want of permission.
func mayExist(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

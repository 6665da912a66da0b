package discover

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

func dockerConfigDir(env Env, given flags) string {
	if dir := cmp.Or(given.last("config"), env.get("DOCKER_CONFIG")); dir != "" {
		return env.path(dir)
	}
	return filepath.Join(env.home(), ".docker")
}

// dockerCurrentContext returns nil for the default context. Like the docker CLI, it passes over a broken config.json.
func dockerCurrentContext(env Env, given flags) (*Setting, error) {
	path := filepath.Join(dockerConfigDir(env, given), "config.json")
	config, err := readJSON[struct{ CurrentContext string }](path)
	switch {
	case config.CurrentContext != "" && config.CurrentContext != "default":
		return dockerContext(env, given, path, config.CurrentContext)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, passedOver{err}
	}
	return nil, nil
}

func dockerContext(env Env, given flags, namedBy, name string) (*Setting, error) {
	if name == "default" {
		return dockerHost(env, given, "DOCKER_HOST", env.get("DOCKER_HOST"))
	}
	source := fmt.Sprintf("Docker context %q", name)
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	contexts := filepath.Join(dockerConfigDir(env, given), "contexts")
	metaPath := filepath.Join(contexts, "meta", id, "meta.json")
	meta, err := readJSON[*contextMeta](metaPath)
	// An empty file is one that is being written.
	if errors.Is(err, fs.ErrNotExist) || err == nil && meta == nil {
		return nil, notThereYet(namedBy, "the "+source).WithHint("create it, or name another (docker context ls)")
	}
	// No other runtime may stand in for a context that is named, so this file is never passed over.
	if errors.Is(err, fs.ErrPermission) {
		return nil, fault.Wrapf(fault.SettingForbidden, err, "%s names the %s, but the caller may not read %s", namedBy, source, metaPath)
	}
	if err != nil {
		return nil, err
	}

	docker := meta.Endpoints.Docker
	setting, err := env.newSetting(source, docker.Host, parseDockerHost)
	if err != nil {
		return nil, err
	}
	if setting == nil {
		return nil, fmt.Errorf("%s has no Docker host in %s", source, metaPath)
	}
	setting.ForDockerCLI = true
	setting.TLS = contextTLS(filepath.Join(contexts, "tls", id, "docker"), docker.SkipTLSVerify)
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

package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// NodeCrictlConfig is the file in which a node names its runtime.
const NodeCrictlConfig = "/etc/crictl.yaml"

// crictlConfig reads the file that crictl's --config or CRI_CONFIG_FILE names, or else the usual one.
func crictlConfig(env Env, given flags) (*Setting, error) {
	path, namedBy := crictlConfigPath(env, given)
	data, err := text.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && namedBy != "":
		return nil, notThereYet(namedBy, path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, unreadable(err)
	}
	return parseCrictlConfig(env, path, data)
}

// crictlConfigPath returns "" for namedBy if the file is the usual one.
func crictlConfigPath(env Env, given flags) (path, namedBy string) {
	if path := given.last("config", "c"); path != "" {
		return env.path(path), "crictl's --config"
	}
	if path := env.get("CRI_CONFIG_FILE"); path != "" {
		return env.path(path), "CRI_CONFIG_FILE"
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(env.home(), ".crictl", "crictl.yaml"), ""
	}
	return env.Root + NodeCrictlConfig, ""
}

// crictlsOwnConfig is crictlConfig for crictl itself, which takes the file beside its program if the usual one is not there.
func crictlsOwnConfig(env Env, given flags) (*Setting, error) {
	path, _ := crictlConfigPath(env, given)
	program := env.lookPath("crictl")
	if program == "" || mayExist(path) {
		return crictlConfig(env, given)
	}
	if beside := filepath.Join(filepath.Dir(program), "crictl.yaml"); mayExist(beside) {
		given = flags{{"config", beside}}
	}
	return crictlConfig(env, given)
}

// crictlsConfigExists names no socket. crictl refuses to start without a config that is named, even if it has -r.
func crictlsConfigExists(env Env, given flags) (*Setting, error) {
	_, err := crictlsOwnConfig(env, given)
	if fault.Is(err, fault.SettingMissing) {
		return nil, err
	}
	return nil, nil
}

// crictlImageWarnings says if crictl has an image service that is not waited for. Only some of its subcommands dial that.
func crictlImageWarnings(choice Choice, given flags) []string {
	path, _ := crictlConfigPath(choice.Env, given)
	data, _ := text.ReadFile(path) // what cannot be read names nothing
	inFile, _, _ := valueInCrictlConfig(data, "image-endpoint")
	images, err := endpoint.Parse(cmp.Or(given.last("image-endpoint", "i"), choice.Env.get("IMAGE_SERVICE_ENDPOINT"), inFile))
	if err != nil || choice.Dials(images) {
		return nil
	}
	return []string{"crictl's image endpoint is " + images.String() + ", which is not waited for; name it as a second endpoint if the command needs it"}
}

func parseCrictlConfig(env Env, path string, data []byte) (*Setting, error) {
	value, line, err := valueInCrictlConfig(data, "runtime-endpoint")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	setting, err := env.newSetting(fmt.Sprintf("%s: line %d: runtime-endpoint", path, line), value, endpoint.Parse)
	if setting != nil {
		setting.Source = path
	}
	return setting, err
}

// valueInCrictlConfig walks the document itself, so that a key that was appended twice counts as in crictl: the last wins.
func valueInCrictlConfig(data []byte, name string) (value string, line int, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		problem := strings.TrimPrefix(err.Error(), "yaml: ")
		if !strings.HasPrefix(problem, "line ") {
			problem = "line 1: " + problem // the parser numbers every line but the first
		}
		return "", 0, errors.New(text.Sanitize(problem))
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return "", 0, nil
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return "", 0, fmt.Errorf(`line %d: expected "key: value", with a space after the colon`, top.Line)
	}
	for i := 0; i+1 < len(top.Content); i += 2 {
		if key := top.Content[i]; key.Value == name {
			value, line = "", key.Line
			if top.Content[i+1].Decode(&value) != nil {
				return "", 0, fmt.Errorf("line %d: %s is not a single value", line, name)
			}
		}
	}
	return value, line, nil
}

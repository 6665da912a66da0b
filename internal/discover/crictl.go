package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

func fromCrictlConfig(root string) (*Setting, error) {
	path := filepath.Join(root, "/etc/crictl.yaml")
	if runtime.GOOS == "windows" {
		path = filepath.Join(os.Getenv("USERPROFILE"), ".crictl", "crictl.yaml")
	}
	path = cmp.Or(getenv("CRI_CONFIG_FILE"), path)
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value, line, err := runtimeEndpoint(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	setting, err := newSetting(fmt.Sprintf("%s: line %d: runtime-endpoint", path, line), value, endpoint.Parse)
	if setting != nil {
		setting.Source = path
	}
	return setting, err
}

// runtimeEndpoint walks the document itself, so that a key that was appended twice counts as in crictl: the last wins.
func runtimeEndpoint(data []byte) (value string, line int, err error) {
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
		if key := top.Content[i]; key.Value == "runtime-endpoint" {
			value, line = "", key.Line
			if top.Content[i+1].Decode(&value) != nil {
				return "", 0, fmt.Errorf("line %d: runtime-endpoint is not a single value", line)
			}
		}
	}
	return value, line, nil
}

// NodeSockets lists another machine's well-known sockets. The one that its crictl.yaml names goes first, if that file is valid.
func NodeSockets(api string, crictlYAML []byte) []runtimes.Socket {
	sockets := runtimes.NodeSockets(api)
	value, _, _ := runtimeEndpoint(crictlYAML)
	named, err := endpoint.Parse(value)
	isSocket := err == nil && named.Scheme == endpoint.Unix && !named.IsRelative()
	if !isSocket || api != "" && api != runtimes.CRI {
		return sockets
	}
	sockets = slices.DeleteFunc(sockets, func(s runtimes.Socket) bool { return s.Endpoint == named })
	return slices.Insert(sockets, 0, runtimes.Socket{Endpoint: named, APIs: []string{runtimes.CRI}})
}

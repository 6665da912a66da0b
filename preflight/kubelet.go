package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
)

const driverGate = "KubeletCgroupDriverFromCRI"

// kubelet is what the kubelet's files say.
type kubelet struct {
	driver driver // with no name if the kubelet has no config yet
	gate   string // "true", "false", or "" if not set
}

// readKubelet applies the kubelet's own order: its default, --config, the files in --config-dir, then its flags.
func readKubelet(n node) (kubelet, error) {
	args, err := kubeletArgs(n)
	if err != nil {
		return kubelet{}, err
	}
	var k kubelet
	config := lastFlag(args, "config")
	if config.text == "" && len(args) > 0 {
		k.driver = driver{name: cgroupfs, source: "its default, as it has no --config"}
	}
	if config.text != "" {
		if err := k.applyFile(n, config.text, true); err != nil && !isAbsent(err) {
			return k, err
		}
	}
	if dir := lastFlag(args, "config-dir"); dir.text != "" {
		if err := k.applyDir(n, dir.text, 0); err != nil {
			return k, err
		}
	}
	if flag := lastFlag(args, "cgroup-driver"); flag.text != "" {
		k.driver = driver{name: flag.text, source: "--cgroup-driver in " + flag.file}
	}
	for _, gates := range flagValues(args, "feature-gates") {
		for gate := range strings.SplitSeq(gates.text, ",") {
			if value, found := strings.CutPrefix(strings.ReplaceAll(gate, " ", ""), driverGate+"="); found {
				k.gate = strings.ToLower(value)
			}
		}
	}
	if name := k.driver.name; name != "" && name != systemd && name != cgroupfs {
		return k, fmt.Errorf("%.40q (%s) is neither systemd nor cgroupfs", name, k.driver.source)
	}
	return k, nil
}

func (k *kubelet) applyDir(n node, dir string, depth int) error {
	const maxDepth = 4
	names, err := n.list(dir)
	for _, name := range names {
		name = path.Join(dir, name)
		if strings.HasSuffix(name, ".conf") {
			err = k.applyFile(n, name, false)
		} else if info, statErr := n.stat(name); statErr == nil && info.IsDir() && depth < maxDepth {
			err = k.applyDir(n, name, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (k *kubelet) applyFile(n node, name string, isMain bool) error {
	content, err := n.read(name)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(content), &document); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return errors.New(name + " is not a KubeletConfiguration")
	}
	if value := lastValue(top, "cgroupDriver").Value; value != "" && value != "null" {
		k.driver = driver{name: value, source: "cgroupDriver in " + name}
	} else if isMain {
		k.driver = driver{name: cgroupfs, source: "its default, as " + name + " sets none"}
	}
	if value := lastValue(lastValue(top, "featureGates"), driverGate).Value; value != "" {
		k.gate = strings.ToLower(value)
	}
	return nil
}

// lastValue tolerates a key that was appended twice, as the kubelet does.
func lastValue(mapping *yaml.Node, key string) *yaml.Node {
	value := &yaml.Node{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			value = cmp.Or(mapping.Content[i+1].Alias, mapping.Content[i+1])
		}
	}
	return value
}

func lastFlag(args []word, name string) word {
	values := append([]word{{}}, flagValues(args, name)...)
	return values[len(values)-1]
}

// flagValues takes one dash or two, "=" or a space, and "_" for "-".
func flagValues(args []word, name string) []word {
	var values []word
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg.text, "=")
		if !strings.HasPrefix(flag, "-") || strings.ReplaceAll(strings.TrimLeft(flag, "-"), "_", "-") != name {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1].text
		}
		values = append(values, word{value, arg.file})
	}
	return values
}

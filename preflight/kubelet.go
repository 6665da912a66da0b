package preflight

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

const driverGate = "KubeletCgroupDriverFromCRI"

// toggle is a boolean setting whose default depends on the kubelet's version.
type toggle int

const (
	unset toggle = iota
	on
	off
)

func toggleOf(value bool) toggle {
	if value {
		return on
	}
	return off
}

// kubelet is what the kubelet's unit, config files and flags say.
type kubelet struct {
	// configured is false while nothing says what the --config file will hold, as before kubeadm join.
	configured bool
	// byKubeadm is true if the unit has kubeadm's drop-in.
	byKubeadm bool
	// driver has no name if nothing has set it yet.
	driver                      driver
	driverFromCRI, failCgroupV1 toggle
}

// readKubelet applies the kubelet's own order: its defaults, --config, the files in --config-dir, then its flags.
// If kubeadm is about to write the kubelet's files, what it will write replaces what they hold now.
func readKubelet(n node) (kubelet, error) {
	args, byKubeadm, err := readKubeletArgs(n)
	if err != nil {
		return kubelet{}, err
	}
	k := kubelet{configured: true, byKubeadm: byKubeadm}
	if err := k.applyConfig(n, lastFlag(args, "config").text); err != nil {
		return kubelet{}, err
	}
	if dir := lastFlag(args, "config-dir").text; dir != "" {
		if err := k.applyDir(n, dir, 0); err != nil {
			return kubelet{}, err
		}
	}
	k.applyFlags(args)
	if name := k.driver.name; name != "" && name != systemd && name != cgroupfs {
		return k, fmt.Errorf("%.40q (%s) is neither systemd nor cgroupfs", text.Sanitize(name), k.driver.source)
	}
	return k, nil
}

func readKubeletArgs(n node) (args []sourced, byKubeadm bool, err error) {
	if n.kubeadmWillWrite() && errors.Is(n.unreachable, errOutOfReach) {
		return argsFromKubeadm(n.kubeadm), true, nil
	}
	unit, err := readKubeletUnit(n)
	if err != nil {
		return nil, false, err
	}
	args, err = unit.args(n)
	return args, unit.isKubeadms(), err
}

// applyConfig applies the file that --config names.
func (k *kubelet) applyConfig(n node, name string) error {
	if name == "" {
		k.driver = driver{cgroupfs, "its default, as it has no --config"}
		return nil
	}
	if n.kubeadmWillWrite() && path.Clean(name) == kubeadmConfigFile {
		return k.applyKubeadm(n)
	}
	k.driver = driver{cgroupfs, "its default, as " + name + " sets none"}
	err := k.applyFile(n, name)
	if isAbsent(err) {
		k.configured = false
		k.driver = driver{}
		return nil
	}
	return err
}

func (k *kubelet) applyDir(n node, dir string, depth int) error {
	const maxDepth = 4
	if depth > maxDepth {
		return fmt.Errorf("%s is more than %d levels below the kubelet's --config-dir", dir, maxDepth)
	}
	names, err := n.list(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := k.applyDirEntry(n, path.Join(dir, name), depth); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

func (k *kubelet) applyDirEntry(n node, name string, depth int) error {
	if path.Ext(name) == ".conf" {
		if err := k.applyFile(n, name); !errors.Is(err, errIsDirectory) {
			return err
		}
		return k.applyDir(n, name, depth+1)
	}
	info, err := n.stat(name)
	if err != nil || !info.IsDir() {
		return err
	}
	return k.applyDir(n, name, depth+1)
}

// applyFile leaves a byte order mark and UTF-16 to the YAML parser, as the kubelet does.
func (k *kubelet) applyFile(n node, name string) error {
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
	k.applySettings(top, name)
	return nil
}

// applySettings applies those that a KubeletConfiguration has, and leaves the others as they are.
func (k *kubelet) applySettings(config *yaml.Node, source string) {
	if name := yamlnode.Text(yamlnode.Get(config, "cgroupDriver")); name != "" {
		k.driver = driver{name, "cgroupDriver in " + source}
	}
	if value := yamlToggle(yamlnode.Get(config, "featureGates", driverGate)); value != unset {
		k.driverFromCRI = value
	}
	if value := yamlToggle(yamlnode.Get(config, "failCgroupV1")); value != unset {
		k.failCgroupV1 = value
	}
}

func (k *kubelet) applyFlags(args []sourced) {
	if flag := lastFlag(args, "cgroup-driver"); flag.text != "" {
		k.driver = driver{flag.text, "--cgroup-driver in " + flag.file}
	}
	for _, gates := range flagValues(args, "feature-gates") {
		for gate := range strings.SplitSeq(gates.text, ",") {
			if value, found := strings.CutPrefix(strings.ReplaceAll(gate, " ", ""), driverGate+"="); found {
				k.driverFromCRI = flagToggle(value)
			}
		}
	}
	for _, arg := range args {
		// A boolean flag never takes the next argument as its value.
		name, value, joined := cutFlag(arg.text)
		if name == "fail-cgroupv1" && joined {
			k.failCgroupV1 = flagToggle(value)
		} else if name == "fail-cgroupv1" {
			k.failCgroupV1 = on
		}
	}
}

func yamlToggle(node *yaml.Node) toggle {
	var value *bool
	if node.Decode(&value) != nil || value == nil {
		return unset
	}
	return toggleOf(*value)
}

func flagToggle(text string) toggle {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return unset
	}
	return toggleOf(value)
}

func lastFlag(args []sourced, name string) sourced {
	values := append([]sourced{{}}, flagValues(args, name)...)
	return values[len(values)-1]
}

// flagValues returns the value of each "--name=value" and "--name value".
func flagValues(args []sourced, name string) []sourced {
	var values []sourced
	for i, arg := range args {
		flag, value, joined := cutFlag(arg.text)
		if flag != name {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1].text
		}
		values = append(values, sourced{value, arg.file})
	}
	return values
}

// cutFlag splits "--name=value". The kubelet accepts "_" for "-" in a name.
func cutFlag(arg string) (name, value string, joined bool) {
	flag, isFlag := strings.CutPrefix(arg, "--")
	if !isFlag {
		return "", "", false
	}
	name, value, joined = strings.Cut(flag, "=")
	return strings.ReplaceAll(name, "_", "-"), value, joined
}

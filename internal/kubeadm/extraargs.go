package kubeadm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// Arg is one of the kubelet's flags: its name without the dashes, and its value.
type Arg struct{ Name, Value string }

const socketArg = "container-runtime-endpoint"

// Aliases let a small file repeat a large value many times. These limits keep that cheap to read.
const (
	maxArgs      = 256
	maxArgLength = 4096
)

// readArgs reads kubeletExtraArgs in the form that the API version has.
func readArgs(node *yaml.Node, version string) ([]Arg, error) {
	read := argsFromList
	if version == v1beta3 {
		read = argsFromMapping
	}
	args, err := read(node)
	if err != nil {
		return nil, err
	}
	args = slices.DeleteFunc(args, func(arg Arg) bool { return !arg.isUsed() })
	if slices.ContainsFunc(args, func(arg Arg) bool { return len(arg.Value) > maxArgLength }) {
		return nil, errorAt(node, fmt.Sprintf("kubeletExtraArgs has a value longer than the limit of %d bytes", maxArgLength))
	}
	// kubeadm sorts them, so of a repeated flag the greatest value comes last and wins.
	slices.SortFunc(args, func(a, b Arg) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Value, b.Value))
	})
	return args, nil
}

// isUsed picks the flags that are kept. The others can hold secrets.
func (a Arg) isUsed() bool {
	switch a.Name {
	case "cgroup-driver", "fail-cgroupv1", "feature-gates", "config", "config-dir", socketArg:
		return true
	// The kubelet also accepts "_" for "-".
	case "cgroup_driver", "fail_cgroupv1", "feature_gates", "config_dir":
		return true
	}
	return false
}

func argsFromMapping(mapping *yaml.Node) ([]Arg, error) {
	if err := expect(mapping, yaml.MappingNode, "in v1beta3, kubeletExtraArgs must be a mapping of names to values"); err != nil {
		return nil, err
	}
	var args []Arg
	for name, value := range yamlnode.Fields(mapping) {
		args = append(args, Arg{name, yamlnode.Text(value)})
	}
	return args, nil
}

func argsFromList(list *yaml.Node) ([]Arg, error) {
	const form = "in v1beta4, kubeletExtraArgs must be a list whose items have a name and a value"
	if err := expect(list, yaml.SequenceNode, form); err != nil {
		return nil, err
	}
	if len(list.Content) > maxArgs {
		return nil, errorAt(list, fmt.Sprintf("kubeletExtraArgs has more items than the limit of %d", maxArgs))
	}
	var args []Arg
	for _, item := range list.Content {
		name := yamlnode.Text(yamlnode.Get(item, "name"))
		if name == "" {
			return nil, errorAt(item, form)
		}
		args = append(args, Arg{name, yamlnode.Text(yamlnode.Get(item, "value"))})
	}
	return args, nil
}

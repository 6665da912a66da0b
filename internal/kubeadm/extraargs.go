package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// Arg is one of the kubelet's flags: its name without the dashes, and its value.
type Arg struct{ Name, Value string }

// readArgs reads kubeletExtraArgs, which is a mapping up to v1beta3 and a list from v1beta4.
// The wrong form for a version is for kubeadm to report.
func readArgs(node *yaml.Node) []Arg {
	var args []Arg
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			args = append(args, Arg{yamlnode.Text(yamlnode.Get(item, "name")), yamlnode.Text(yamlnode.Get(item, "value"))})
		}
	}
	fields := yamlnode.Fields(node)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		args = append(args, Arg{name, yamlnode.Text(fields[name])})
	}
	return args
}

// KubeletContradiction names a socket that the kubelet is given, and that is not kubeadm's. It is "" if there is none.
// The KubeletConfiguration's containerRuntimeEndpoint does not count, since kubeadm overrides it with its own socket.
func (c *Config) KubeletContradiction() string {
	type setting struct{ value, source string }
	var settings []setting
	usesImageField := c.Kubelet != nil
	for _, arg := range c.KubeletArgs {
		name := strings.ReplaceAll(arg.Name, "_", "-") // the kubelet accepts both
		if name == "container-runtime-endpoint" || name == "image-service-endpoint" {
			settings = append(settings, setting{arg.Value, "kubeletExtraArgs"})
		}
		usesImageField = usesImageField && name != "image-service-endpoint"
	}
	if usesImageField {
		settings = append(settings, setting{yamlnode.Text(yamlnode.Get(c.Kubelet, "imageServiceEndpoint")), "imageServiceEndpoint"})
	}
	for _, s := range settings {
		socket, _ := ParseSocket(s.value, s.source+" in "+c.Source) // kubeadm does not check it either
		if socket != nil && !c.MayDial(socket.Endpoint) {
			return fmt.Sprintf("the kubelet will use %s (%s), but the wait is for kubeadm's socket, %s", socket, socket.Source, c.dialed())
		}
	}
	return ""
}

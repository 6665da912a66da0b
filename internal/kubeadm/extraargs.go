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

// readArgs reads kubeletExtraArgs. An unknown version may have either form.
func (c *Config) readArgs(args *yaml.Node, version string) error {
	const form = "in v1beta4, kubeletExtraArgs must be a list whose items have a name and a value"
	if version == v1beta3 || version != v1beta4 && args.Kind != yaml.SequenceNode {
		fields := yamlnode.Fields(args)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			c.KubeletArgs = append(c.KubeletArgs, Arg{name, yamlnode.Text(fields[name])})
		}
		return expect(args, yaml.MappingNode, "in v1beta3, kubeletExtraArgs must be a mapping of names to values")
	}
	for _, item := range args.Content {
		name := yamlnode.Text(yamlnode.Get(item, "name"))
		if name == "" && !c.UnknownVersion {
			return errorAt(item, form)
		}
		c.KubeletArgs = append(c.KubeletArgs, Arg{name, yamlnode.Text(yamlnode.Get(item, "value"))})
	}
	return expect(args, yaml.SequenceNode, form)
}

// KubeletContradiction names a socket that the kubelet is given, and that is not kubeadm's. It is "" if there is none.
// The KubeletConfiguration's containerRuntimeEndpoint does not count, since kubeadm overrides it with its own socket.
func (c *Config) KubeletContradiction() string {
	type setting struct{ value, source string }
	var settings []setting
	usesImageField := c.Action == Init && c.Kubelet != nil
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

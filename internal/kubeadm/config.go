// Package kubeadm reads from kubeadm's config which socket it will dial and how it will set up the kubelet.
//
// The config holds tokens and keys, so no error quotes it.
package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// MaxSize is the size limit of a config.
const MaxSize = text.MaxFile

// Action is the kubeadm command that sets up the node.
type Action string

// The actions.
const (
	Init Action = "init"
	Join Action = "join"
)

// Config is what a run of kubeadm will do on the node. With only an Action, it is kubeadm's defaults.
type Config struct {
	Action Action
	// Source names the config in messages.
	Source string
	// Unread is true if there is a config file, but it could not be read. Only the command line is known then.
	Unread bool
	// Socket is nil if kubeadm will detect it.
	Socket *Socket
	// KubeletSocket is nil unless an extra argument gives the kubelet a socket of its own.
	KubeletSocket *Socket
	// Kubelet is the KubeletConfiguration document, or nil. kubeadm join ignores it.
	Kubelet *yaml.Node
	// KubeletArgs are the extra arguments that decide a socket or a preflight check, in the order that kubeadm writes them.
	KubeletArgs []Arg
	// PatchesDir may hold patches to the KubeletConfiguration.
	PatchesDir string
	// KeepsKubeletFiles is true if kubeadm will not run the phase that writes them.
	KeepsKubeletFiles bool
	// OnlyLocal is true if kubeadm is known to run on this machine, so that the config says nothing about a remote endpoint.
	OnlyLocal bool
}

// KubeletStart is the phase that writes the kubelet's files.
const KubeletStart = "kubelet-start"

const (
	initKind    = "InitConfiguration"
	clusterKind = "ClusterConfiguration"
	joinKind    = "JoinConfiguration"
	kubeletKind = "KubeletConfiguration"

	kubeletGroup = "kubelet.config.k8s.io/"

	v1beta3 = "kubeadm.k8s.io/v1beta3"
	v1beta4 = "kubeadm.k8s.io/v1beta4"
)

// Parse reads a config, which source names. With no action the kinds of its documents decide,
// and a config for both is read for init.
func Parse(data []byte, source string, action Action) (*Config, error) {
	config, err := parse(data, source, action)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return config, nil
}

func parse(data []byte, source string, action Action) (*Config, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	documents, err := documentsByKind(data)
	if err != nil {
		return nil, err
	}
	config := &Config{Action: action, Source: source}
	// kubeadm only warns of a KubeletConfiguration in another API group, and uses its defaults.
	if kubelet := documents[kubeletKind]; kubelet != nil && strings.HasPrefix(typeField(kubelet, "apiVersion").Value, kubeletGroup) {
		config.Kubelet = kubelet
	}
	if action == "" {
		config.Action = Init
		if documents[initKind] == nil && documents[joinKind] != nil {
			config.Action = Join
		}
	}
	ofNode := documents[initKind]
	if config.Action == Join {
		ofNode = documents[joinKind]
	}
	switch {
	case ofNode != nil:
		err = config.readNode(ofNode)
	case action == Join:
		err = errors.New("it has no " + joinKind)
	case documents[clusterKind] != nil:
		err = checkVersion(documents[clusterKind])
	case action == Init:
		err = errors.New("it has no " + initKind + " or " + clusterKind)
	default:
		err = errors.New("it has no " + initKind + ", " + clusterKind + " or " + joinKind)
	}
	if err == nil && config.Action == Init && config.Kubelet != nil {
		err = checkKubelet(config.Kubelet)
	}
	return config, err
}

func documentsByKind(data []byte) (map[string]*yaml.Node, error) {
	documents, err := yamlnode.Documents(data)
	if err != nil {
		return nil, err
	}
	byKind := map[string]*yaml.Node{}
	for _, document := range documents {
		kind := yamlnode.Text(typeField(document, "kind"))
		if kind == "" || yamlnode.Text(typeField(document, "apiVersion")) == "" {
			return nil, errorAt(document, "the document needs a kind and an apiVersion")
		}
		if first := byKind[kind]; first != nil {
			return nil, errorAt(document, fmt.Sprintf("the document has the same kind as the one at line %d", first.Line))
		}
		byKind[kind] = document
	}
	return byKind, nil
}

// typeField finds kind or apiVersion. They are the only keys that kubeadm accepts in any letter case.
func typeField(document *yaml.Node, name string) *yaml.Node {
	fields := yamlnode.Fields(document)
	if exact := fields[name]; exact != nil {
		return exact
	}
	for key, value := range fields {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return &yaml.Node{}
}

func checkVersion(document *yaml.Node) error {
	version := typeField(document, "apiVersion")
	if version.Value != v1beta3 && version.Value != v1beta4 {
		return errorAt(version, "the apiVersion is neither "+v1beta3+" nor "+v1beta4)
	}
	return nil
}

// readNode reads an InitConfiguration or a JoinConfiguration.
func (c *Config) readNode(document *yaml.Node) error {
	if err := checkVersion(document); err != nil {
		return err
	}
	registration := yamlnode.Get(document, "nodeRegistration")
	socket := yamlnode.Get(registration, "criSocket")
	if err := expect(registration, yaml.MappingNode, "nodeRegistration must be a mapping"); err != nil {
		return err
	}
	if err := expect(socket, yaml.ScalarNode, "criSocket must be a string"); err != nil {
		return err
	}
	var err error
	c.Socket, err = ParseSocket(yamlnode.Text(socket), "criSocket in "+c.Source)
	if err != nil {
		return errorAt(socket, "criSocket "+err.Error())
	}
	c.PatchesDir = yamlnode.Text(yamlnode.Get(document, "patches", "directory"))
	c.KeepsKubeletFiles = slices.ContainsFunc(yamlnode.Get(document, "skipPhases").Content, func(phase *yaml.Node) bool {
		return yamlnode.Resolve(phase).Value == KubeletStart
	})
	c.KubeletArgs, err = readArgs(yamlnode.Get(registration, "kubeletExtraArgs"), typeField(document, "apiVersion").Value)
	for _, arg := range c.KubeletArgs {
		if arg.Name == socketArg {
			c.KubeletSocket, _ = ParseSocket(arg.Value, "kubeletExtraArgs in "+c.Source) // kubeadm does not check it either
		}
	}
	return err
}

// checkKubelet refuses a setting that kubeadm cannot decode, so that it does not pass for an absent one.
func checkKubelet(document *yaml.Node) error {
	if err := expect(yamlnode.Get(document, "cgroupDriver"), yaml.ScalarNode, "cgroupDriver must be a string"); err != nil {
		return err
	}
	if setting := yamlnode.Get(document, "failCgroupV1"); setting.Decode(new(*bool)) != nil {
		return errorAt(setting, "failCgroupV1 must be true or false")
	}
	return nil
}

// expect accepts a node that is null or of the given kind.
func expect(node *yaml.Node, kind yaml.Kind, problem string) error {
	if node.Kind != kind && !yamlnode.IsNull(node) {
		return errorAt(node, problem)
	}
	return nil
}

func errorAt(node *yaml.Node, problem string) error {
	return fmt.Errorf("line %d: %s", node.Line, problem)
}

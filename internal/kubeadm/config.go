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

// MaxSize is the size limit of a config, in which an alias counts as all that it stands for.
const MaxSize = text.MaxFile

// Action is the kubeadm command that reads the config.
type Action string

// The actions.
const (
	Init    Action = "init"
	Join    Action = "join"
	Reset   Action = "reset"
	Upgrade Action = "upgrade"
)

// Config is what a run of kubeadm will do on the node. With only an Action, it is kubeadm's defaults.
type Config struct {
	Action Action
	// Source names the config in messages.
	Source string
	// Unread is true if there is a config file, but it could not be read. Only the command line is known then.
	Unread bool
	// UnknownVersion is true if the config has an apiVersion whose settings for the kubelet may not be where we look.
	UnknownVersion bool
	// Socket is nil if kubeadm will detect it.
	Socket *Socket
	// Kubelet is the KubeletConfiguration document, or nil. It is nil for kubeadm join, which ignores the document.
	Kubelet *yaml.Node
	// KubeletArgs are kubeletExtraArgs, in the config's order. They can hold secrets.
	KubeletArgs []Arg
	// PatchesDir may hold patches to the KubeletConfiguration.
	PatchesDir string
	// KeepsKubeletFiles is true if kubeadm will not run the phase that writes them.
	KeepsKubeletFiles bool
}

// KubeletStart is the phase that writes the kubelet's files.
const KubeletStart = "kubelet-start"

const (
	initKind    = "InitConfiguration"
	clusterKind = "ClusterConfiguration"
	joinKind    = "JoinConfiguration"
	resetKind   = "ResetConfiguration"
	upgradeKind = "UpgradeConfiguration"
	kubeletKind = "KubeletConfiguration"

	kubeadmGroup = "kubeadm.k8s.io/"
	kubeletGroup = "kubelet.config.k8s.io/"
)

// kinds has the documents that each action reads, in the order of preference.
var kinds = []struct {
	name   string
	action Action
}{{initKind, Init}, {joinKind, Join}, {clusterKind, Init}, {resetKind, Reset}, {upgradeKind, Upgrade}}

// Parse reads a config, which source names. With no action the kinds of its documents decide,
// and a config for several is read for the first of init, join, reset and upgrade.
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
	var wanted []string
	for _, kind := range kinds {
		if action != "" && action != kind.action {
			continue
		}
		if document := documents[kind.name]; document != nil {
			config := &Config{Action: kind.action, Source: source}
			return config, config.read(document, documents[kubeletKind])
		}
		wanted = append(wanted, kind.name)
	}
	return nil, errors.New("it has no " + strings.Join(wanted, " or "))
}

func documentsByKind(data []byte) (map[string]*yaml.Node, error) {
	parser := yamlnode.Parser{Limit: MaxSize}
	documents, err := parser.Documents(data)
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

// read takes the document for c's action, and the KubeletConfiguration, which may be nil.
func (c *Config) read(document, kubelet *yaml.Node) error {
	version := typeField(document, "apiVersion")
	if !strings.HasPrefix(version.Value, kubeadmGroup) {
		return errorAt(version, "the apiVersion does not begin with "+kubeadmGroup)
	}
	if c.Action == Reset || c.Action == Upgrade {
		c.KeepsKubeletFiles = true
		return c.readSocket(yamlnode.Get(document, "criSocket"))
	}
	registration := yamlnode.Get(document, "nodeRegistration")
	if registration.Kind != yaml.MappingNode && !yamlnode.IsNull(registration) {
		return errorAt(registration, "nodeRegistration must be a mapping")
	}
	if err := c.readSocket(yamlnode.Get(registration, "criSocket")); err != nil {
		return err
	}
	c.UnknownVersion = version.Value != kubeadmGroup+"v1beta3" && version.Value != kubeadmGroup+"v1beta4"
	c.PatchesDir = yamlnode.Text(yamlnode.Get(document, "patches", "directory"))
	c.KeepsKubeletFiles = slices.ContainsFunc(yamlnode.Get(document, "skipPhases").Content, func(phase *yaml.Node) bool {
		return yamlnode.Resolve(phase).Value == KubeletStart
	})
	c.KubeletArgs = readArgs(yamlnode.Get(registration, "kubeletExtraArgs"))
	if kubelet == nil || c.Action == Join {
		return nil
	}
	// kubeadm only warns of one in another group, and uses its defaults.
	if kubeletVersion, inGroup := strings.CutPrefix(typeField(kubelet, "apiVersion").Value, kubeletGroup); inGroup {
		c.Kubelet = kubelet
		c.UnknownVersion = c.UnknownVersion || kubeletVersion != "v1beta1"
	}
	return nil
}

func (c *Config) readSocket(socket *yaml.Node) error {
	if socket.Kind != yaml.ScalarNode && !yamlnode.IsNull(socket) {
		return errorAt(socket, "criSocket must be a string")
	}
	var err error
	c.Socket, err = ParseSocket(yamlnode.Text(socket), "criSocket in "+c.Source)
	if err != nil {
		return errorAt(socket, "criSocket "+err.Error())
	}
	return nil
}

func errorAt(node *yaml.Node, problem string) error {
	return fmt.Errorf("line %d: %s", node.Line, problem)
}

package preflight

import (
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// The files that kubeadm writes for the kubelet, and the variable in the second.
const (
	kubeadmConfigFile = "/var/lib/kubelet/config.yaml"
	kubeadmFlagsFile  = "/var/lib/kubelet/kubeadm-flags.env"
	kubeadmArgs       = "KUBELET_KUBEADM_ARGS"
)

// kubeadmWillWrite reports whether kubeadm is about to replace its two files, with settings that are known.
func (n node) kubeadmWillWrite() bool {
	return n.kubeadm != nil && !n.kubeadm.Unread && !n.kubeadm.KeepsKubeletFiles
}

func (n node) willJoin() bool { return n.kubeadmWillWrite() && n.kubeadm.Action == kubeadm.Join }

// driverIgnoredByJoin returns the driver of a KubeletConfiguration in a config for kubeadm join.
func (n node) driverIgnoredByJoin() driver {
	var k kubelet
	if n.willJoin() && n.kubeadm.Kubelet != nil {
		k.applySettings(n.kubeadm.Kubelet, n.kubeadm.Source)
	}
	return k.driver
}

// flagsFromKubeadm returns the value that kubeadm will give its variable.
func flagsFromKubeadm(config *kubeadm.Config) sourced {
	var flags []string
	for _, arg := range config.KubeletArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	return sourced{strings.Join(flags, " "), "kubeletExtraArgs in " + config.Source}
}

// argsFromKubeadm returns the kubelet's arguments on a node whose files are out of reach, so that only kubeadm's config tells.
func argsFromKubeadm(config *kubeadm.Config) []sourced {
	args := []sourced{{"--config=" + kubeadmConfigFile, config.Source}}
	return append(args, expand(sourced{text: "$" + kubeadmArgs}, map[string]sourced{kubeadmArgs: flagsFromKubeadm(config)})...)
}

// applyKubeadm applies what kubeadm will write to the kubelet's config file.
func (k *kubelet) applyKubeadm(n node) error {
	if n.willJoin() {
		k.configured = false
	} else {
		k.driver = driver{systemd, "kubeadm's default"}
		if n.kubeadm.Kubelet != nil {
			k.applySettings(n.kubeadm.Kubelet, n.kubeadm.Source)
		}
	}
	return k.applyPatches(n, n.kubeadm.PatchesDir)
}

// kubeletPatch matches the name of a patch to the KubeletConfiguration.
var kubeletPatch = text.Pattern(`^kubeletconfiguration.*\.(json|yaml)$`)

func (k *kubelet) applyPatches(n node, dir string) error {
	if dir == "" {
		return nil
	}
	if !path.IsAbs(dir) {
		return fmt.Errorf("the patches in %s have a relative path, and kubeadm's working directory is not known", n.kubeadm.Source)
	}
	names, err := n.list(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !kubeletPatch().MatchString(name) {
			continue
		}
		if err := k.applyPatch(n, path.Join(dir, name)); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// applyPatch applies a merge or strategic patch. A JSON patch, which is a list, is accepted only if it leaves our settings alone.
func (k *kubelet) applyPatch(n node, name string) error {
	content, err := n.read(name)
	if err != nil {
		return err
	}
	patches, err := yamlnode.Documents([]byte(content))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, patch := range patches {
		if patch.Kind == yaml.SequenceNode && text.ContainsAny(content, "cgroupDriver", "failCgroupV1", driverGate) {
			return fmt.Errorf("%s is a JSON patch, which this check does not apply", name)
		}
		k.applySettings(patch, name)
	}
	return nil
}

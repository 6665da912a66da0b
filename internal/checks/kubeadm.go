package checks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/text"
)

// The files that kubeadm writes for the kubelet, and the variable in the second.
const (
	kubeadmConfigFile = "/var/lib/kubelet/config.yaml"
	kubeadmFlagsFile  = "/var/lib/kubelet/kubeadm-flags.env"
	kubeadmArgs       = "KUBELET_KUBEADM_ARGS"
)

// kubeadmWillWrite reports whether kubeadm is about to replace its two files.
func (n node) kubeadmWillWrite() bool { return n.Kubeadm != nil && !n.Kubeadm.KeepsKubeletFiles }

func (n node) willJoin() bool { return n.kubeadmWillWrite() && n.Kubeadm.Action == kubeadm.Join }

// checkKubeadmIsPredictable returns an error if kubeadm will write the kubelet's files, and its config does not tell us how.
func checkKubeadmIsPredictable(n node) error {
	if !n.kubeadmWillWrite() {
		return nil
	}
	config := n.Kubeadm
	args := variableFromKubeadm(config).words()
	sorted := slices.Clone(args) // as kubeadm wrote them until 2026
	slices.SortFunc(sorted, func(a, b sourced) int { return strings.Compare(a.value, b.value) })
	switch {
	case config.Unread:
		return errors.New("kubeadm will write the kubelet's config, and its own config was not read")
	case config.UnknownVersion:
		return fmt.Errorf("%s has an apiVersion whose settings this check does not know", config.Source)
	case !maps.Equal(parseFlags(args), parseFlags(sorted)):
		return fmt.Errorf("kubeletExtraArgs in %s repeats a flag, and which one counts depends on kubeadm's version", config.Source)
	}
	return nil
}

// variableFromKubeadm returns the value that kubeadm will give its variable.
func variableFromKubeadm(config *kubeadm.Config) sourced {
	var flags []string
	for _, arg := range config.KubeletArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	return sourced{strings.Join(flags, " "), "kubeletExtraArgs in " + config.Source}
}

// kubeletPatch matches the name of a patch to the KubeletConfiguration.
var kubeletPatch = text.Pattern(`^kubeletconfiguration.*\.(json|yaml|yml)$`)

// applyKubeadm applies what kubeadm will write to the kubelet's config file.
func (r *kubeletReader) applyKubeadm() error {
	config := r.node.Kubeadm
	r.configured = config.Action != kubeadm.Join
	if r.configured {
		r.settings[driverKey] = sourced{systemd, "kubeadm's default"}
	}
	if config.Kubelet != nil {
		r.take(config.Kubelet, config.Source)
	}
	delete(r.settings, endpointKey) // kubeadm overrides it with its own socket
	if config.PatchesDir == "" {
		return nil
	}
	if !path.IsAbs(config.PatchesDir) {
		return fmt.Errorf("the patches in %s have a relative path, and kubeadm's working directory is not known", config.Source)
	}
	_, missing := r.node.stat(config.PatchesDir) // it may be written later
	return cmp.Or(missing, r.applyPatches(config.PatchesDir, kubeletPatch()))
}

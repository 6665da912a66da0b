package checks

import (
	"cmp"
	"errors"
	"fmt"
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

// driverIgnoredByJoin returns the driver of a KubeletConfiguration in a config for kubeadm join.
func (n node) driverIgnoredByJoin() driver {
	if !n.willJoin() || n.Kubeadm.Kubelet == nil {
		return driver{}
	}
	return settingsIn(n.Kubeadm.Kubelet, n.Kubeadm.Source).driver
}

// checkKubeadmIsPredictable returns an error if kubeadm will write the kubelet's files, and its config does not tell us how.
func checkKubeadmIsPredictable(n node) error {
	if !n.kubeadmWillWrite() {
		return nil
	}
	config := n.Kubeadm
	flags := flagsFromKubeadm(config)
	sorted := slices.Sorted(slices.Values(flags)) // as kubeadm wrote them until 2026
	switch {
	case config.Unread:
		return errors.New("kubeadm will write the kubelet's config, and its own config was not read")
	case config.UnknownVersion:
		return fmt.Errorf("%s has an apiVersion whose settings this check does not know", config.Source)
	case parseFlags(argsFromKubeadm(config, flags)) != parseFlags(argsFromKubeadm(config, sorted)):
		return fmt.Errorf("kubeletExtraArgs in %s repeats a flag, and which one counts depends on kubeadm's version", config.Source)
	}
	return nil
}

func flagsFromKubeadm(config *kubeadm.Config) []string {
	var flags []string
	for _, arg := range config.KubeletArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	return flags
}

// variableFromKubeadm returns the value that kubeadm will give its variable.
func variableFromKubeadm(config *kubeadm.Config, flags []string) sourced {
	return sourced{strings.Join(flags, " "), "kubeletExtraArgs in " + config.Source}
}

// argsFromKubeadm returns the kubelet's arguments as far as kubeadm decides them.
func argsFromKubeadm(config *kubeadm.Config, flags []string) []sourced {
	return append([]sourced{{"--config=" + kubeadmConfigFile, config.Source}}, variableFromKubeadm(config, flags).words()...)
}

// applyKubeadm applies what kubeadm will write to the kubelet's config file.
func (r *kubeletReader) applyKubeadm() error {
	config := r.node.Kubeadm
	r.configured = config.Action != kubeadm.Join
	if r.configured {
		r.driver = driver{systemd, "kubeadm's default"}
	}
	if r.configured && config.Kubelet != nil {
		r.override(settingsIn(config.Kubelet, config.Source))
	}
	r.endpoint = "" // kubeadm overrides it with its own socket
	if config.PatchesDir == "" {
		return nil
	}
	return r.applyKubeadmPatches(config.PatchesDir)
}

// kubeletPatch matches the name of a patch to the KubeletConfiguration.
var kubeletPatch = text.Pattern(`^kubeletconfiguration.*\.(json|yaml|yml)$`)

func (r *kubeletReader) applyKubeadmPatches(dir string) error {
	if !path.IsAbs(dir) {
		return fmt.Errorf("the patches in %s have a relative path, and kubeadm's working directory is not known", r.node.Kubeadm.Source)
	}
	_, missing := r.node.stat(dir) // it may be written later
	names, err := r.node.walk(dir)
	if err := cmp.Or(missing, err); err != nil {
		return err
	}
	for _, name := range names {
		if !kubeletPatch().MatchString(path.Base(name)) {
			continue
		}
		patches, err := r.parse(name)
		if err != nil && !isAbsent(err) {
			return err
		}
		before := r.settings
		for _, patch := range patches {
			if err := r.applyPatch(patch, name); err != nil {
				return err
			}
		}
		if path.Ext(name) == ".yml" && r.settings != before {
			return fmt.Errorf("%s changes a setting, but kubeadm has so far read only patches that end in .yaml or .json", name)
		}
	}
	return nil
}

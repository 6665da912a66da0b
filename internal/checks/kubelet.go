package checks

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// maxKubeletYAML bounds the kubelet's config, its drop-ins and kubeadm's patches together.
const maxKubeletYAML = 256 << 10

var kubeletDropIn = text.Pattern(`\.conf$`)

// kubelet is what the kubelet's unit, config files and flags say.
type kubelet struct {
	settings
	// configured is false while nothing says what the --config file will hold, as before kubeadm join.
	configured bool
}

// kubeletReader lays one source of settings over another.
type kubeletReader struct {
	kubelet
	node   node
	parser yamlnode.Parser
}

// readKubelet applies the kubelet's own order: its defaults, --config, the files in --config-dir, then its flags.
// If kubeadm is about to write the kubelet's files, what it will write replaces what they hold now.
func readKubelet(n node) (kubelet, error) {
	if err := checkKubeadmIsPredictable(n); err != nil {
		return kubelet{}, err
	}
	args, err := kubeletArgs(n)
	if err != nil {
		return kubelet{}, err
	}
	flags := parseFlags(args)
	r := kubeletReader{kubelet{settings: settings{}, configured: true}, n, yamlnode.Parser{Limit: maxKubeletYAML}}
	if err := r.applyConfig(flags["--config"].value); err != nil {
		return kubelet{}, err
	}
	if err := r.applyPatches(flags["--config-dir"].value, kubeletDropIn()); err != nil {
		return kubelet{}, err
	}
	maps.Copy(r.settings, flags)
	if d := r.settings[driverKey]; d.source != "" && d.value != systemd && d.value != cgroupfs {
		return kubelet{}, fmt.Errorf("%.40q (%s) is neither systemd nor cgroupfs", text.Sanitize(d.value), d.source)
	}
	return r.kubelet, nil
}

// applyConfig applies the file that --config names.
func (r *kubeletReader) applyConfig(name string) error {
	if name == "" {
		r.settings[driverKey] = sourced{cgroupfs, "its default, as it has no --config"}
		return nil
	}
	if r.node.kubeadmWillWrite() && path.Clean(name) == kubeadmConfigFile {
		return r.applyKubeadm()
	}
	documents, err := r.parse(name)
	if isAbsent(err) {
		r.configured = false
		return nil
	}
	if err != nil {
		return err
	}
	if len(documents) == 0 || documents[0].Kind != yaml.MappingNode {
		return errors.New(name + " is not a KubeletConfiguration")
	}
	r.settings[driverKey] = sourced{cgroupfs, "its default, as " + name + " sets none"}
	r.take(documents[0], name)
	return nil
}

// applyPatches applies the files in dir whose names match pattern: the kubelet's drop-ins, or kubeadm's patches.
// dir may be "". Both programs also read subdirectories, which is not imitated here.
func (r *kubeletReader) applyPatches(dir string, pattern *regexp.Regexp) error {
	if dir == "" {
		return nil
	}
	names, err := r.node.list(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		file := path.Join(dir, name)
		info, err := r.node.stat(file)
		if err == nil && info.IsDir() {
			return fmt.Errorf("%s is a subdirectory, which may change a setting, and which this check does not read", file)
		}
		if pattern.MatchString(name) {
			err = r.applyPatch(file)
		}
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// applyPatch applies all of a file's documents, as kubeadm does. Of a drop-in, the kubelet takes only the first.
func (r *kubeletReader) applyPatch(file string) error {
	patches, err := r.parse(file)
	for i, patch := range patches {
		switch ext := path.Ext(file); {
		case ext == ".conf" && i > 0:
			return nil
		case ext == ".yml":
			return fmt.Errorf("%s looks like a patch, but kubeadm has so far read only those that end in .yaml or .json", file)
		case !onlySets(patch):
			return fmt.Errorf("%s is a JSON patch or may remove a setting, which this check does not follow", file)
		}
		r.take(patch, file)
	}
	return err
}

// parse leaves a byte order mark and UTF-16 to the YAML parser, as the kubelet does.
func (r *kubeletReader) parse(name string) ([]*yaml.Node, error) {
	content, err := r.node.read(name)
	if err != nil {
		return nil, err
	}
	documents, err := r.parser.Documents([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return documents, nil
}

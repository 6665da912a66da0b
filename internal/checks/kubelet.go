package checks

import (
	"errors"
	"fmt"
	"path"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// maxKubeletYAML bounds the kubelet's config, its drop-ins and kubeadm's patches together.
const maxKubeletYAML = 256 << 10

// kubelet is what the kubelet's unit, config files and flags say.
type kubelet struct {
	settings
	// configured is false while nothing says what the --config file will hold, as before kubeadm join.
	configured bool
	// byKubeadm is true if the unit has kubeadm's drop-in.
	byKubeadm bool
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
	args, byKubeadm, err := readKubeletArgs(n)
	if err != nil {
		return kubelet{}, err
	}
	flags := parseFlags(args)
	r := kubeletReader{kubelet{configured: true, byKubeadm: byKubeadm}, n, yamlnode.Parser{Limit: maxKubeletYAML}}
	if err := r.applyConfig(flags.config); err != nil {
		return kubelet{}, err
	}
	if err := r.applyDropIns(flags.configDir); err != nil {
		return kubelet{}, err
	}
	r.override(flags.settings)
	if d := r.driver; d.source != "" && d.name != systemd && d.name != cgroupfs {
		return r.kubelet, fmt.Errorf("%.40q (%s) is neither systemd nor cgroupfs", text.Sanitize(d.name), d.source)
	}
	return r.kubelet, nil
}

func readKubeletArgs(n node) (args []sourced, byKubeadm bool, err error) {
	if n.kubeadmWillWrite() && errors.Is(n.unreachable, errOutOfReach) {
		return argsFromKubeadm(n.Kubeadm, flagsFromKubeadm(n.Kubeadm)), true, nil
	}
	unit, err := readKubeletUnit(n)
	if err != nil {
		return nil, false, err
	}
	args, err = unit.args(n)
	return args, unit.isKubeadms(), err
}

// applyConfig applies the file that --config names.
func (r *kubeletReader) applyConfig(name string) error {
	if name == "" {
		r.driver = driver{cgroupfs, "its default, as it has no --config"}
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
	r.driver = driver{cgroupfs, "its default, as " + name + " sets none"}
	if len(documents) == 0 {
		return err
	}
	if documents[0].Kind != yaml.MappingNode {
		return errors.New(name + " is not a KubeletConfiguration")
	}
	r.override(settingsIn(documents[0], name))
	return nil
}

// applyDropIns applies the files in --config-dir. The kubelet takes the first document of each for a merge patch.
func (r *kubeletReader) applyDropIns(dir string) error {
	if dir == "" {
		return nil
	}
	names, err := r.node.walk(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if path.Ext(name) != ".conf" {
			continue
		}
		documents, err := r.parse(name)
		if len(documents) > 0 {
			err = r.applyPatch(documents[0], name)
		}
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

func (r *kubeletReader) applyPatch(patch *yaml.Node, name string) error {
	if patch.Kind == yaml.SequenceNode && jsonPatchNamesASetting(patch) {
		return fmt.Errorf("%s is a JSON patch, which this check does not apply", name)
	}
	if removesASetting(patch) {
		return fmt.Errorf("%s may remove a setting, which this check does not follow", name)
	}
	r.override(settingsIn(patch, name))
	return nil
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

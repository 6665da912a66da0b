package preflight

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// unitDirs are in falling priority.
var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}

// word is a piece of a command line, and the file that it came from.
type word struct{ text, file string }

// service is the part of kubelet.service that makes its command line.
type service struct {
	environment map[string]word
	envFiles    []string
	command     []word
}

// kubeletArgs returns the arguments that systemd would start the kubelet with.
func kubeletArgs(n node) ([]word, error) {
	s := service{environment: map[string]word{}}
	if err := s.load(n); err != nil {
		return nil, err
	}
	if len(s.command) <= 1 {
		s.assumeKubeadm(n)
	}
	for _, name := range s.envFiles {
		if err := s.applyEnvFile(n, name); err != nil && !isAbsent(err) {
			return nil, err
		}
	}
	var args []word
	for _, arg := range s.command[1:] {
		name, isVariable := strings.CutPrefix(arg.text, "$")
		if !isVariable {
			args = append(args, word{os.Expand(arg.text, func(name string) string { return s.environment[name].text }), arg.file})
			continue
		}
		variable := s.environment[strings.Trim(name, "{}")]
		words, _ := splitWords(variable.text) // systemd too takes an open quote to the end
		for _, text := range words {
			args = append(args, word{text, variable.file})
		}
	}
	return args, nil
}

// assumeKubeadm stands in for the drop-in of kubeadm's package, where no unit gives the kubelet arguments.
func (s *service) assumeKubeadm(n node) {
	extra := "/etc/default/kubelet"
	if _, err := n.stat(extra); isAbsent(err) {
		extra = "/etc/sysconfig/kubelet"
	}
	s.envFiles = append(s.envFiles, "/var/lib/kubelet/kubeadm-flags.env", extra)
	s.command = []word{{text: "kubelet"}, {text: "--config=/var/lib/kubelet/config.yaml"}, {text: "$KUBELET_KUBEADM_ARGS"}, {text: "$KUBELET_EXTRA_ARGS"}}
}

func (s *service) load(n node) error {
	for _, dir := range unitDirs {
		if err := s.applyUnit(n, dir+"/kubelet.service"); err == nil {
			break
		} else if !isAbsent(err) {
			return err
		}
	}
	dropIns := map[string]string{}
	for _, dir := range slices.Backward(unitDirs) {
		names, err := n.list(dir + "/kubelet.service.d")
		if err != nil {
			return err
		}
		for _, name := range names {
			if path.Ext(name) == ".conf" {
				dropIns[name] = path.Join(dir, "kubelet.service.d", name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		if err := s.applyUnit(n, dropIns[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) applyUnit(n node, name string) error {
	content, err := n.read(name)
	if err != nil {
		return err
	}
	options, err := parseUnit("[Service]\n" + content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, option := range options {
		switch words, _ := splitWords(option.Value); option.Name {
		case "Environment":
			if len(words) == 0 {
				clear(s.environment)
			}
			for _, text := range words {
				key, value, _ := strings.Cut(text, "=")
				s.environment[key] = word{value, name}
			}
		case "EnvironmentFile":
			if len(words) == 0 {
				s.envFiles = nil
			} else if len(s.envFiles) < maxEntries {
				s.envFiles = append(s.envFiles, strings.TrimPrefix(words[0], "-"))
			}
		case "ExecStart":
			s.command = nil
			for _, text := range words {
				s.command = append(s.command, word{text, name})
			}
		}
	}
	return nil
}

func (s *service) applyEnvFile(n node, name string) error {
	content, err := n.read(name)
	if err != nil {
		return err
	}
	for _, a := range assignments(content) {
		words, closed := splitWords(a.value)
		if !closed {
			return fmt.Errorf("%s: line %d: a quote is not closed", name, a.line)
		}
		s.environment[a.key] = word{strings.Join(words, " "), name}
	}
	return nil
}

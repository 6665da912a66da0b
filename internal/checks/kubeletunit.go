package checks

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// unitDirs is systemd's search path, highest priority first.
var unitDirs = []string{
	"/etc/systemd/system.control", "/run/systemd/system.control", "/run/systemd/transient", "/run/systemd/generator.early",
	"/etc/systemd/system", "/etc/systemd/system.attached", "/run/systemd/system", "/run/systemd/system.attached",
	"/run/systemd/generator", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system",
	"/run/systemd/generator.late",
}

// sourced is a setting's value or a piece of a command line, and where it came from.
type sourced struct{ value, source string }

func (s sourced) words() []sourced {
	var words []sourced
	for _, word := range splitWords(s.value) {
		words = append(words, sourced{word, s.source})
	}
	return words
}

// kubeletUnit is the part of kubelet.service that makes its command line.
type kubeletUnit struct {
	environment map[string]sourced
	envFiles    []string
	execStart   sourced
}

// readKubeletUnit reads kubelet.service and its drop-ins. It is empty if there are none.
func readKubeletUnit(n node) (kubeletUnit, error) {
	u := kubeletUnit{environment: map[string]sourced{}}
	for _, dir := range unitDirs {
		err := u.apply(n, dir+"/kubelet.service")
		if err == nil {
			break
		}
		if !isAbsent(err) {
			return u, err
		}
	}
	dropIns, err := kubeletDropIns(n)
	if err != nil {
		return u, err
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		if err := u.apply(n, dropIns[name]); err != nil && !isAbsent(err) {
			return u, err
		}
	}
	return u, nil
}

// kubeletDropIns returns the drop-ins' paths by name. Of several with one name, only the first found counts.
func kubeletDropIns(n node) (map[string]string, error) {
	byName := map[string]string{}
	for _, subdir := range []string{"kubelet.service.d", "service.d"} {
		for _, dir := range unitDirs {
			names, err := n.list(path.Join(dir, subdir))
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				if path.Ext(name) == ".conf" && !strings.HasPrefix(name, ".") && byName[name] == "" {
					byName[name] = path.Join(dir, subdir, name)
				}
			}
		}
	}
	return byName, nil
}

func (u *kubeletUnit) apply(n node, name string) error {
	content, err := n.read(name)
	if err != nil {
		return err
	}
	options, err := parseUnit(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, option := range options {
		if option.Section != "Service" {
			continue
		}
		switch option.Name {
		case "Environment":
			if option.Value == "" {
				clear(u.environment)
			}
			for _, assignment := range splitWords(option.Value) {
				if key, value, found := strings.Cut(assignment, "="); found {
					u.environment[key] = sourced{value, name}
				}
			}
		case "EnvironmentFile":
			file := strings.TrimPrefix(option.Value, "-")
			if option.Value == "" {
				u.envFiles = nil
			} else if path.IsAbs(file) || strings.HasPrefix(file, "%") {
				u.envFiles = append(u.envFiles, file)
			}
		case "ExecStart":
			u.execStart = sourced{option.Value, name}
		}
	}
	return nil
}

// hasKubeadmDropIn reports whether the unit is known to take the kubelet's flags from kubeadm.
func (n node) hasKubeadmDropIn() bool {
	unit, err := n.kubeletUnit()
	return err == nil && strings.Contains(unit.execStart.value, "$"+kubeadmArgs)
}

// program returns what ExecStart runs, without systemd's prefixes, or "".
func (u kubeletUnit) program() string {
	words := splitWords(u.execStart.value)
	if len(words) == 0 {
		return ""
	}
	return strings.TrimLeft(words[0], "-@+!")
}

// kubeletArgs returns the arguments that systemd would start the kubelet with.
// If the unit gives none, they are those of kubeadm's drop-in, which may be installed later.
// If the node's files are out of reach, they are those that kubeadm is about to decide.
func kubeletArgs(n node) ([]sourced, error) {
	u, err := n.kubeletUnit()
	if errors.Is(err, errOutOfReach) && n.kubeadmWillWrite() {
		config := sourced{"--config=" + kubeadmConfigFile, n.Kubeadm.Source}
		return append([]sourced{config}, variableFromKubeadm(n.Kubeadm).words()...), nil
	}
	if err != nil {
		return nil, err
	}
	words := splitWords(u.execStart.value)
	if len(words) > 0 && path.Base(u.program()) != "kubelet" {
		return nil, fmt.Errorf("ExecStart in %s runs another program, which hides the kubelet's flags", u.execStart.source)
	}
	envFiles := u.envFiles
	if len(words) <= 1 {
		extra := "/etc/default/kubelet"
		if _, err := n.read(extra); isAbsent(err) {
			extra = "/etc/sysconfig/kubelet"
		}
		envFiles = slices.Concat(envFiles, []string{kubeadmFlagsFile, extra})
		words = []string{"kubelet", "--config=" + kubeadmConfigFile, "$" + kubeadmArgs, "$KUBELET_EXTRA_ARGS"}
	}
	environment, err := readEnvFiles(n, u.environment, envFiles)
	if err != nil {
		return nil, err
	}
	return expand(words[1:], u.execStart.source, environment)
}

// readEnvFiles returns base with the variables of the files laid over it.
func readEnvFiles(n node, base map[string]sourced, files []string) (map[string]sourced, error) {
	if len(files) > maxEntries {
		return nil, fmt.Errorf("kubelet.service has more environment files than the limit of %d", maxEntries)
	}
	environment := maps.Clone(base)
	size := 0
	for _, name := range files {
		if strings.ContainsAny(name, "%*?[") {
			return nil, fmt.Errorf("the environment file %s has a specifier or a wildcard, which this check does not expand", name)
		}
		if n.kubeadmWillWrite() && path.Clean(name) == kubeadmFlagsFile {
			environment[kubeadmArgs] = variableFromKubeadm(n.Kubeadm)
			continue
		}
		content, err := n.read(name)
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		size += len(content)
		if size > maxCommandLine {
			return nil, fmt.Errorf("the kubelet's environment files are together larger than the limit of %d KiB", maxCommandLine>>10)
		}
		for key, value := range parseEnvFile(content) {
			environment[key] = sourced{value, name}
		}
	}
	return environment, nil
}

// maxCommandLine bounds the environment files together, and the variables in ExecStart, which may repeat a large one.
const maxCommandLine = 256 << 10

var bracedVariable = text.Pattern(`\$\{\w+\}`)

// expand follows systemd: a word that is $NAME becomes any number of arguments, while ${NAME} is replaced within its word.
func expand(words []string, file string, environment map[string]sourced) ([]sourced, error) {
	size := 0
	lookUp := func(variable string) sourced {
		value := environment[strings.Trim(variable, "${}")]
		size += len(value.value)
		if size > maxCommandLine {
			return sourced{}
		}
		return value
	}
	var args []sourced
	for _, word := range words {
		if strings.HasPrefix(word, "$") && !strings.HasPrefix(word, "${") {
			args = append(args, lookUp(word).words()...)
			continue
		}
		word = bracedVariable().ReplaceAllStringFunc(word, func(variable string) string { return lookUp(variable).value })
		args = append(args, sourced{word, file})
	}
	if size > maxCommandLine {
		return nil, fmt.Errorf("the kubelet's variables are longer than the limit of %d KiB", maxCommandLine>>10)
	}
	return args, nil
}

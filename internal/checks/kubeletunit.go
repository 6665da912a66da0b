package checks

import (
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

// sourced is a piece of a command line, and the file that it came from.
type sourced struct{ text, file string }

func (s sourced) words() []sourced {
	var words []sourced
	for _, word := range splitWords(s.text) {
		words = append(words, sourced{word, s.file})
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
	for _, name := range dropIns {
		if err := u.apply(n, name); err != nil && !isAbsent(err) {
			return u, err
		}
	}
	return u, nil
}

// kubeletDropIns returns the drop-ins in the order that they apply. Of several with one name, only the first found counts.
func kubeletDropIns(n node) ([]string, error) {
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
	var dropIns []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		dropIns = append(dropIns, byName[name])
	}
	return dropIns, nil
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

// isKubeadms reports whether the unit takes the kubelet's flags from kubeadm, as kubeadm's drop-in makes it do.
func (u kubeletUnit) isKubeadms() bool { return strings.Contains(u.execStart.text, "$"+kubeadmArgs) }

// program returns what ExecStart runs, without systemd's prefixes, or "".
func (u kubeletUnit) program() string {
	words := splitWords(u.execStart.text)
	if len(words) == 0 {
		return ""
	}
	return strings.TrimLeft(words[0], "-@+!")
}

// args returns the arguments that systemd would start the kubelet with.
// If the unit gives none, they are those of kubeadm's drop-in, which may be installed later.
func (u kubeletUnit) args(n node) ([]sourced, error) {
	words := splitWords(u.execStart.text)
	if len(words) > 0 && path.Base(u.program()) != "kubelet" {
		return nil, fmt.Errorf("ExecStart in %s runs another program, which hides the kubelet's flags", u.execStart.file)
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
	if expandedSize(words, environment) > maxCommandLine {
		return nil, fmt.Errorf("the kubelet's variables are longer than the limit of %d KiB", maxCommandLine>>10)
	}
	var args []sourced
	for _, word := range words[1:] {
		args = append(args, expand(sourced{word, u.execStart.file}, environment)...)
	}
	return args, nil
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
			environment[kubeadmArgs] = variableFromKubeadm(n.Kubeadm, flagsFromKubeadm(n.Kubeadm))
			continue
		}
		content, err := n.read(name)
		if err != nil && !isAbsent(err) {
			return nil, err
		}
		size += len(content)
		if size > maxFile {
			return nil, fmt.Errorf("the kubelet's environment files are together larger than the limit of %d MiB", maxFile>>20)
		}
		for key, value := range parseEnvFile(content) {
			environment[key] = sourced{value, name}
		}
	}
	return environment, nil
}

var (
	anyVariable    = text.Pattern(`\$\{?[^$}]*`)
	bracedVariable = text.Pattern(`\$\{\w+\}`)
)

// maxCommandLine keeps a unit that repeats a large variable cheap to read.
const maxCommandLine = 256 << 10

func expandedSize(words []string, environment map[string]sourced) int {
	size := 0
	for _, word := range words {
		for _, variable := range anyVariable().FindAllString(word, -1) {
			size += len(environment[strings.TrimLeft(variable, "${")].text)
		}
	}
	return size
}

// expand follows systemd: a word that is $NAME becomes any number of arguments, while ${NAME} is replaced within its word.
func expand(word sourced, environment map[string]sourced) []sourced {
	name, isVariable := strings.CutPrefix(word.text, "$")
	if !isVariable || strings.HasPrefix(name, "{") {
		value := func(braced string) string { return environment[strings.Trim(braced, "${}")].text }
		return []sourced{{bracedVariable().ReplaceAllStringFunc(word.text, value), word.file}}
	}
	return environment[name].words()
}

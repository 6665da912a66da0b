package checks

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

const driverGate = "KubeletCgroupDriverFromCRI"

// toggle is a boolean setting whose default depends on the kubelet's version.
type toggle int

const (
	unset toggle = iota
	on
	off
)

func toggleOf(value, isSet bool) toggle {
	switch {
	case !isSet:
		return unset
	case value:
		return on
	}
	return off
}

// settings are those of the kubelet that a check depends on. One that is zero has not been set.
type settings struct {
	driver       driver
	endpoint     string
	failCgroupV1 toggle
	// driverFromCRI is driverGate. While that gate is beta, allBeta is its default.
	driverFromCRI, allBeta toggle
}

func (s *settings) override(with settings) {
	s.driver = cmp.Or(with.driver, s.driver)
	s.endpoint = cmp.Or(with.endpoint, s.endpoint)
	s.failCgroupV1 = cmp.Or(with.failCgroupV1, s.failCgroupV1)
	s.driverFromCRI = cmp.Or(with.driverFromCRI, s.driverFromCRI)
	s.allBeta = cmp.Or(with.allBeta, s.allBeta)
}

// settingsIn returns those that a KubeletConfiguration has.
func settingsIn(config *yaml.Node, source string) settings {
	gates := yamlnode.Get(config, "featureGates")
	s := settings{
		endpoint:      yamlnode.Text(yamlnode.Get(config, "containerRuntimeEndpoint")),
		failCgroupV1:  toggleOf(yamlnode.Bool(yamlnode.Get(config, "failCgroupV1"))),
		driverFromCRI: toggleOf(yamlnode.Bool(yamlnode.Get(gates, driverGate))),
		allBeta:       toggleOf(yamlnode.Bool(yamlnode.Get(gates, "AllBeta"))),
	}
	if name := yamlnode.Text(yamlnode.Get(config, "cgroupDriver")); name != "" {
		s.driver = driver{name, "cgroupDriver in " + source}
	}
	return s
}

// settingKeys are the keys whose removal could change a finding.
var settingKeys = []string{"cgroupDriver", "failCgroupV1", "featureGates", driverGate, "AllBeta"}

// removesASetting reports whether a merge patch empties one, or has a directive such as "$patch: replace".
func removesASetting(patch *yaml.Node) bool {
	for _, mapping := range []*yaml.Node{patch, yamlnode.Get(patch, "featureGates")} {
		for key, value := range yamlnode.Fields(mapping) {
			isEmpty := value.Kind != yaml.MappingNode && yamlnode.Text(value) == ""
			if isEmpty && slices.Contains(settingKeys, key) || strings.HasPrefix(key, "$") {
				return true
			}
		}
	}
	return false
}

func jsonPatchNamesASetting(patch *yaml.Node) bool {
	for _, operation := range patch.Content {
		for key, pointer := range yamlnode.Fields(operation) {
			isWholeConfig := pointer.Value == ""
			if (key == "path" || key == "from") && (isWholeConfig || slices.Contains(settingKeys, path.Base(pointer.Value))) {
				return true
			}
		}
	}
	return false
}

// kubeletFlags is what the kubelet's command line says.
type kubeletFlags struct {
	settings
	config, configDir string
}

func parseFlags(args []sourced) kubeletFlags {
	var flags kubeletFlags
	for i, arg := range args {
		name, value, joined := strings.Cut(arg.text, "=")
		name = strings.ReplaceAll(name, "_", "-") // the kubelet accepts both
		if !joined && i+1 < len(args) {
			value = args[i+1].text
		}
		switch name {
		case "--config":
			flags.config = value
		case "--config-dir":
			flags.configDir = value
		case "--cgroup-driver":
			flags.driver = driver{value, "--cgroup-driver in " + arg.file}
		case "--container-runtime-endpoint":
			flags.endpoint = value
		case "--feature-gates":
			flags.override(parseGates(value))
		case "--fail-cgroupv1":
			flags.failCgroupV1 = on // a boolean flag never takes the next argument as its value
			if joined {
				flags.failCgroupV1 = parseToggle(value)
			}
		}
	}
	return flags
}

func parseGates(list string) settings {
	gates := map[string]toggle{}
	for gate := range strings.SplitSeq(strings.ReplaceAll(list, " ", ""), ",") {
		name, value, _ := strings.Cut(gate, "=")
		gates[name] = parseToggle(value)
	}
	return settings{driverFromCRI: gates[driverGate], allBeta: gates["AllBeta"]}
}

func parseToggle(text string) toggle {
	value, err := strconv.ParseBool(text)
	return toggleOf(value, err == nil)
}

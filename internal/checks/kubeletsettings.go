package checks

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/yamlnode"
)

// The keys of the settings that a check depends on.
const (
	driverKey       = "cgroupDriver"
	endpointKey     = "containerRuntimeEndpoint"
	failCgroupV1Key = "failCgroupV1"
	gatesKey        = "featureGates"
	driverGate      = "KubeletCgroupDriverFromCRI"
	// These two gates give driverGate its default.
	allAlphaGate, allBetaGate = "AllAlpha", "AllBeta"
)

// settingOfFlag has the key that each of the kubelet's flags sets. Two keys are the flags' own names, as no config has them.
var settingOfFlag = map[string]string{
	"--cgroup-driver":              driverKey,
	"--container-runtime-endpoint": endpointKey,
	"--fail-cgroupv1":              failCgroupV1Key,
	"--config":                     "--config",
	"--config-dir":                 "--config-dir",
}

// settings are the kubelet's, by their keys in a KubeletConfiguration. A feature gate's key is its name.
type settings map[string]sourced

// isOn and isOff take the spellings of a flag and those of YAML 1.1. Both are false for a setting that is absent.
func (s settings) isOn(key string) bool  { return s.isOneOf(key, "true", "t", "1", "yes", "y", "on") }
func (s settings) isOff(key string) bool { return s.isOneOf(key, "false", "f", "0", "no", "n", "off") }

func (s settings) isOneOf(key string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(s[key].value))
}

// fieldsOf returns a KubeletConfiguration's fields and its feature gates.
func fieldsOf(config *yaml.Node) map[string]*yaml.Node {
	fields := yamlnode.Fields(config)
	maps.Copy(fields, yamlnode.Fields(yamlnode.Get(config, gatesKey)))
	return fields
}

func isEmpty(value *yaml.Node) bool {
	return value.Kind == yaml.ScalarNode && yamlnode.Text(value) == ""
}

// take lays a KubeletConfiguration over s.
func (s settings) take(config *yaml.Node, file string) {
	for key, value := range fieldsOf(config) {
		if !isEmpty(value) {
			s[key] = sourced{yamlnode.Text(value), key + " in " + file}
		}
	}
}

// onlySets is false for a JSON patch, for a merge patch that empties a setting, and for a directive such as "$patch: replace".
func onlySets(patch *yaml.Node) bool {
	used := []string{driverKey, failCgroupV1Key, gatesKey, driverGate, allAlphaGate, allBetaGate}
	for key, value := range fieldsOf(patch) {
		if isEmpty(value) && slices.Contains(used, key) || strings.HasPrefix(key, "$") {
			return false
		}
	}
	return patch.Kind == yaml.MappingNode
}

func parseFlags(args []sourced) settings {
	flags := settings{}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg.value, "=")
		name = strings.ReplaceAll(name, "_", "-") // the kubelet accepts both
		key, isUsed := settingOfFlag[name]
		if !joined && key == failCgroupV1Key {
			value = "true" // a boolean flag never takes the next argument as its value
		} else if !joined && i+1 < len(args) {
			value = args[i+1].value
		}
		if isUsed {
			flags[key] = sourced{value, name + " in " + arg.source}
		} else if name == "--feature-gates" {
			for gate := range strings.SplitSeq(strings.ReplaceAll(value, " ", ""), ",") {
				key, state, _ := strings.Cut(gate, "=")
				flags[key] = sourced{state, name + " in " + arg.source}
			}
		}
	}
	return flags
}

package preflight

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// cniConfig is a .conf file, a .conflist file, or one plugin in the latter.
type cniConfig struct {
	Name, Type string
	IPAM       struct{ Type string }
	Plugins    []cniConfig
}

func checkCNI(_ Config, runtime Runtime, n node) Finding {
	confDir, binDirs, err := cniDirs(runtime)
	if err != nil {
		return unreadable(err)
	}
	names, err := n.list(confDir)
	if err != nil {
		return unreadable(err)
	}
	// The runtimes load the first by name.
	first := slices.IndexFunc(names, func(name string) bool {
		return slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name))
	})
	if first < 0 {
		return Finding{Result: Pass, Message: "there is no CNI config in " + confDir + ", which is normal before kubeadm"}
	}
	file := path.Join(confDir, names[first])
	content, err := n.read(file)
	if err != nil {
		return unreadable(err)
	}
	var config cniConfig
	if err := json.Unmarshal([]byte(content), &config); err != nil {
		return Finding{Result: Warn, Message: fmt.Sprintf("%s is not a valid CNI config: %v", file, err), Hint: "correct or remove the file"}
	}
	return worst(checkLoaded(runtime, file, config), checkPlugins(n, file, config, binDirs))
}

func cniDirs(runtime Runtime) (confDir string, binDirs []string, err error) {
	if runtime.Err != nil {
		return "", nil, fmt.Errorf("%s did not give its CNI folders: %w", runtime.title(), runtime.Err)
	}
	config, err := runtime.verboseConfig()
	if binDirs = config.CNI.BinDirs; config.CNI.BinDir != "" {
		binDirs = append(binDirs, config.CNI.BinDir)
	}
	if len(binDirs) == 0 {
		binDirs = []string{"/opt/cni/bin", "/usr/libexec/cni", "/usr/lib/cni"}
	}
	return cmp.Or(confDir, config.CNI.ConfDir, "/etc/cni/net.d"), binDirs, err
}

func checkLoaded(runtime Runtime, file string, config cniConfig) Finding {
	if runtime.CRIVersion == "" {
		return Finding{Result: Unknown, Message: "only a CRI runtime can say whether it has loaded " + file}
	}
	var state struct{ Networks []struct{ Config cniConfig } }
	_ = json.Unmarshal([]byte(runtime.Info["cniconfig"]), &state) // only containerd has it
	isLoaded := len(state.Networks) == 0
	for _, network := range state.Networks {
		isLoaded = isLoaded || network.Config.Name == config.Name
	}
	lastLoad := cmp.Or(runtime.Info["lastCNILoadStatus"], "OK")
	var because string
	switch {
	case lastLoad != "OK":
		because = lastLoad
	case !runtime.NetworkReady:
		because = cmp.Or(runtime.NetworkMessage, "NetworkReady is not true")
	case !isLoaded:
		because = fmt.Sprintf("it has no network named %q", config.Name)
	default:
		return Finding{Result: Pass, Message: runtime.title() + " has loaded " + file}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("%s has not loaded %s: %s", runtime.title(), file, because),
		Hint: "correct the file if the runtime objects to it, or else restart the runtime",
	}
}

func checkPlugins(n node, file string, config cniConfig, binDirs []string) Finding {
	var missing []string
	for _, plugin := range append(config.Plugins, config) {
		missing = append(missing, plugin.Type, plugin.IPAM.Type)
	}
	slices.Sort(missing)
	missing = slices.DeleteFunc(slices.Compact(missing), func(name string) bool { return name == "" })
	for _, dir := range binDirs {
		present, err := n.list(dir)
		if err != nil {
			return unreadable(err)
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return slices.Contains(present, name) })
	}
	dirs := strings.Join(binDirs, " or ")
	if len(missing) == 0 {
		return Finding{Result: Pass, Message: "its plugins are in " + dirs}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("%s names plugins that are not in %s: %s", file, dirs, strings.Join(missing, ", ")),
		Hint: "install the CNI plugins in " + binDirs[0],
	}
}

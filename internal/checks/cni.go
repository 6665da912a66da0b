package checks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/criconfig"
)

// cniConfig is a .conf file, a .conflist file, or one plugin in the latter.
type cniConfig struct {
	Name, Type string
	IPAM       struct{ Type string }
	Plugins    []cniConfig
}

// checkCNI ignores a handler's own cni_conf_dir, which applies only to pods that name the handler.
func checkCNI(_ Config, runtime facts, n node) Finding {
	if !runtime.isCRI() {
		return notProbedOverCRI(runtime, "its CNI config")
	}
	if runtime.Err != nil {
		return unreadable(runtime.notReported("its CNI directories"))
	}
	reported, err := criconfig.Parse(runtime.Info)
	if err != nil {
		return unreadable(err)
	}
	confDir := cmp.Or(reported.CNI.ConfDir, "/etc/cni/net.d")
	binDirs := reported.CNI.BinDirs
	if reported.CNI.BinDir != "" || len(binDirs) == 0 {
		binDirs = slices.Compact(append(binDirs, cmp.Or(reported.CNI.BinDir, "/opt/cni/bin")))
	}
	// Listed before they are known to be needed, so that a remote node's files come in the same batch.
	plugins, pluginsErr := listPlugins(n, binDirs)
	file, content, err := firstCNIConfig(n, confDir)
	isContainerd := reported.Containerd != nil || runtime.Info["cniconfig"] != ""
	switch {
	case err != nil:
		return unreadable(err)
	case !isContainerd:
		return judgeNetworkCondition(runtime, file)
	case file == "":
		return Finding{Result: Pass, Message: "there is no CNI config in " + confDir + ", which is normal before kubeadm"}
	}
	var config cniConfig
	if err := json.Unmarshal([]byte(content), &config); err != nil {
		return Finding{Result: Warn, Message: fmt.Sprintf("%s is not a valid CNI config: %v", file, err), Hint: "correct the file"}
	}
	if pluginsErr != nil {
		return worst(checkLoaded(runtime, file, config), unreadable(pluginsErr))
	}
	if !reported.CNI.UseInternalLoopback {
		config.Plugins = append(config.Plugins, cniConfig{Type: "loopback"}) // containerd runs it for every pod on the pod network
	}
	return worst(checkLoaded(runtime, file, config), checkPlugins(config, plugins, binDirs))
}

// firstCNIConfig returns the file that libcni lists first, or "" if there is none.
func firstCNIConfig(n node, dir string) (file, content string, err error) {
	names, err := n.list(dir)
	for _, name := range names {
		if slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			content, err := n.read(path.Join(dir, name))
			return path.Join(dir, name), content, err
		}
	}
	return "", "", err
}

// judgeNetworkCondition is for CRI-O and cri-dockerd. They skip a config that is invalid or lacks
// a plugin, and report neither their directories nor the config that they have loaded.
func judgeNetworkCondition(runtime facts, file string) Finding {
	switch {
	case runtime.NetworkReady:
		return Finding{Result: Pass, Message: runtime.title() + " reports that its network is ready"}
	case file == "":
		return Finding{Result: Pass, Message: "the network of " + runtime.title() + " is not ready, which is normal before kubeadm: " + runtime.networkProblem()}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("%s exists, but the network of %s is not ready: %s", file, runtime.title(), runtime.networkProblem()),
		Hint: "check that the runtime reads that directory, and look in its log for why it rejects the file",
	}
}

func (r facts) networkProblem() string { return cmp.Or(r.NetworkMessage, "NetworkReady is not true") }

func checkLoaded(runtime facts, file string, config cniConfig) Finding {
	var state struct{ Networks []struct{ Config cniConfig } }
	_ = json.Unmarshal([]byte(runtime.Info["cniconfig"]), &state) // containerd 1.2 has none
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
		because = runtime.networkProblem()
	case !isLoaded:
		because = fmt.Sprintf("it has no network named %q", config.Name)
	default:
		return Finding{Result: Pass, Message: runtime.title() + " has loaded " + file}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("%s has not loaded %s: %s", runtime.title(), file, because),
		Hint: "correct the file if the runtime objects to it; if it does not, and this lasts, restart the runtime",
	}
}

func listPlugins(n node, binDirs []string) ([]string, error) {
	var plugins []string
	for _, dir := range binDirs {
		names, err := n.list(dir)
		if err != nil {
			return nil, err
		}
		plugins = append(plugins, names...)
	}
	return plugins, nil
}

func checkPlugins(config cniConfig, present, binDirs []string) Finding {
	var missing []string
	for _, plugin := range append(config.Plugins, config) {
		missing = append(missing, plugin.Type, plugin.IPAM.Type)
	}
	slices.Sort(missing)
	missing = slices.DeleteFunc(slices.Compact(missing), func(name string) bool { return name == "" || slices.Contains(present, name) })

	dirs := strings.Join(binDirs, " or ")
	if len(missing) == 0 {
		return Finding{Result: Pass, Message: "its plugins are in " + dirs}
	}
	return Finding{
		Result: Warn, Message: fmt.Sprintf("pods on the network %q need CNI plugins that are not in %s: %s", config.Name, dirs, strings.Join(missing, ", ")),
		Hint: "install the CNI plugins in " + binDirs[0],
	}
}

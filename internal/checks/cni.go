package checks

import (
	"cmp"
	"encoding/json"
	"errors"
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

// cniSetup is where a runtime looks for CNI configs and plugins.
type cniSetup struct {
	confDir string
	binDirs []string
	// reported is true for containerd. For other runtimes, the directories are only the usual ones.
	reported      bool
	needsLoopback bool
}

func checkCNI(_ Config, runtime facts, n node) Finding {
	setup, err := cniSetupOf(runtime)
	if err != nil {
		return unreadable(err)
	}
	// Listed before they are known to be needed, so that a remote node's files come in the same batch.
	plugins, pluginsErr := listPlugins(n, setup.binDirs)
	file, content, err := firstCNIConfig(n, setup.confDir)
	switch {
	case err != nil:
		return unreadable(err)
	case runtime.isCRI() && !setup.reported:
		return judgeNetworkCondition(runtime, file)
	case file == "" && !runtime.isCRI():
		return notProbedOverCRI(runtime, "its CNI config")
	case file == "":
		return Finding{Result: Pass, Message: "there is no CNI config in " + setup.confDir + ", which is normal before kubeadm"}
	}
	var config cniConfig
	if err := json.Unmarshal([]byte(content), &config); err != nil {
		return Finding{Result: Warn, Message: fmt.Sprintf("%s is not a valid CNI config: %v", file, err), Hint: "correct the file"}
	}
	if pluginsErr != nil {
		return worst(checkLoaded(runtime, file, config), unreadable(pluginsErr))
	}
	return worst(checkLoaded(runtime, file, config), checkPlugins(setup, plugins, file, config))
}

// cniSetupOf ignores a handler's own cni_conf_dir, which applies only to pods that name the handler.
func cniSetupOf(runtime facts) (cniSetup, error) {
	if runtime.Err != nil && runtime.isCRI() {
		return cniSetup{}, runtime.notReported("its CNI directories")
	}
	config, err := criconfig.Parse(runtime.Info)
	binDirs := config.CNI.BinDirs
	if config.CNI.BinDir != "" && !slices.Contains(binDirs, config.CNI.BinDir) {
		binDirs = append(binDirs, config.CNI.BinDir)
	}
	if len(binDirs) == 0 {
		binDirs = []string{"/opt/cni/bin", "/usr/libexec/cni", "/usr/lib/cni"}
	}
	reported := config.Containerd != nil || runtime.Info["cniconfig"] != ""
	return cniSetup{
		confDir: cmp.Or(config.CNI.ConfDir, "/etc/cni/net.d"), binDirs: binDirs,
		reported: reported, needsLoopback: reported && !config.CNI.UseInternalLoopback,
	}, err
}

// firstCNIConfig returns the file that libcni lists first, or "" if there is none.
func firstCNIConfig(n node, dir string) (file, content string, err error) {
	names, err := n.list(dir)
	for _, name := range names {
		if !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name)) {
			continue
		}
		content, err := n.read(path.Join(dir, name))
		if !errors.Is(err, errIsDirectory) {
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
	if !runtime.isCRI() {
		return notProbedOverCRI(runtime, "whether it has loaded "+file)
	}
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
		because = trimLoadError(lastLoad, file)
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

// trimLoadError drops the wrapping in which containerd repeats that loading the file failed.
func trimLoadError(message, file string) string {
	if _, cause, found := strings.Cut(message, file+": "); found {
		message = cause
	}
	return strings.TrimSuffix(strings.TrimPrefix(message, "cni config load failed: "), ": failed to load cni config")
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

func checkPlugins(setup cniSetup, present []string, file string, config cniConfig) Finding {
	var missing []string
	for _, plugin := range append(config.Plugins, config) {
		missing = append(missing, plugin.Type, plugin.IPAM.Type)
	}
	slices.Sort(missing)
	missing = slices.DeleteFunc(slices.Compact(missing), func(name string) bool { return name == "" || slices.Contains(present, name) })

	dirs := strings.Join(setup.binDirs, " or ")
	hint := "install the CNI plugins in " + setup.binDirs[0]
	findings := []Finding{{Result: Pass, Message: "its plugins are in " + dirs}}
	if len(missing) > 0 {
		message := fmt.Sprintf("%s names plugins that are not in %s: %s", file, dirs, strings.Join(missing, ", "))
		findings = append(findings, Finding{Result: Warn, Message: message, Hint: hint})
	}
	if setup.needsLoopback && !slices.Contains(present, "loopback") {
		message := "the loopback plugin, which containerd runs for every pod on the pod network, is not in " + dirs
		findings = append(findings, Finding{Result: Warn, Message: message, Hint: hint})
	}
	return worst(findings...)
}

package discover

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// ForKubeadm returns what kubeadm will dial with a config: its socket, or else the only live one of those that it detects.
// Like kubeadm, it ignores crictl.yaml and the variables.
func ForKubeadm(config *kubeadm.Config, env Env) Choice {
	choice := Choice{API: runtimes.CRI, Env: env, Program: "kubeadm", Kubeadm: config}
	switch {
	case config.Socket != nil:
		choice.Named = &Setting{Endpoint: config.Socket.Endpoint, Source: config.Socket.Source}
	case !config.Unread:
		choice.Sockets = runtimes.KubeadmSockets(env.Root, runtime.GOOS)
		choice.OnlyOne = true
	}
	return choice
}

// KubeadmOnNode returns kubeadm's choice for another Linux machine. api is the caller's, or "".
func (c Choice) KubeadmOnNode(api string) Choice {
	c.API = cmp.Or(api, c.API)
	if c.Sockets != nil {
		c.Sockets = runtimes.KubeadmSockets("", "linux")
	}
	return c
}

// KubeadmAction says for which of kubeadm's commands a config is to be read. It is "" unless that is init or join.
func (c *Command) KubeadmAction() kubeadm.Action {
	argv, _ := unwrap(c.Argv, c.Env)
	if len(argv) == 0 || programName(argv[0]) != "kubeadm" {
		return ""
	}
	_, words := programs["kubeadm"].parse(argv[1:])
	return actionOf(words)
}

func actionOf(words []string) kubeadm.Action {
	for _, action := range []kubeadm.Action{kubeadm.Init, kubeadm.Join} {
		if beginsWith(words, string(action)) {
			return action
		}
	}
	return ""
}

func beginsWith(words []string, start ...string) bool {
	return len(words) >= len(start) && slices.Equal(words[:len(start)], start)
}

func (c *Command) usedByKubeadm(args []string, env Env) Choice {
	given, words := programs["kubeadm"].parse(args)
	action := actionOf(words)
	rootfs := env.path(given.last("rootfs"))
	file := env.path(given.last("config"))
	if rootfs != "" && file != "" {
		file = filepath.Join(rootfs, given.last("config"))
	}

	var warnings, notUsed []string
	config, err := c.kubeadmFile.read(file, action)
	switch {
	case c.KubeadmConfig != nil:
		if config.Socket != nil && !c.KubeadmConfig.MayDial(config.Socket.Endpoint) {
			warnings = append(warnings, fmt.Sprintf("--kubeadm-config gives %s, but kubeadm will use %s (%s)", socketOf(c.KubeadmConfig), config.Socket, config.Socket.Source))
		}
		config = *c.KubeadmConfig
	case fault.Is(err, fault.SettingMissing):
		return Choice{API: runtimes.CRI, Env: env, Program: "kubeadm", Problem: fault.From(err, fault.SettingMissing)}
	case err != nil: // what is wrong with it is for kubeadm to report
		notUsed = []string{text.Sanitize("kubeadm's config is not used: " + err.Error())}
	}

	socket, err := kubeadm.ParseSocket(given.last("cri-socket"), "kubeadm's --cri-socket")
	if err != nil {
		return Choice{API: runtimes.CRI, Env: env, Program: "kubeadm", Problem: fault.Newf(fault.BadSetting, "kubeadm's --cri-socket %v", err)}
	}
	if socket != nil && config.Socket != nil && !config.MayDial(socket.Endpoint) {
		warnings = append(warnings, fmt.Sprintf("kubeadm's --cri-socket is %s, but %s is %s", socket, config.Socket.Source, config.Socket))
	}
	config.Socket = cmp.Or(socket, config.Socket)
	takeKubeletFlags(&config, given, words, env)

	choice := ForKubeadm(&config, env)
	choice.OnlyOne = choice.OnlyOne && (action != "" || beginsWith(words, "config", "images", "pull"))
	choice.PassedOver = notUsed
	choice.Warnings = slices.Concat(warnings, notUsed)
	if rootfs != "" {
		choice.moveBelow(rootfs)
	}
	return choice
}

// takeKubeletFlags lays over the config the flags that decide which files the kubelet will start with.
func takeKubeletFlags(config *kubeadm.Config, given flags, words []string, env Env) {
	config.PatchesDir = cmp.Or(given.last("patches"), config.PatchesDir)
	if config.PatchesDir != "" {
		config.PatchesDir, _ = filepath.Abs(env.path(config.PatchesDir)) // with no working directory, kubeadm fails too
	}
	switch {
	case actionOf(words) == "":
		config.KeepsKubeletFiles = true
	case len(words) > 2 && words[1] == "phase":
		// The preflight phase comes before kubelet-start.
		config.KeepsKubeletFiles = words[2] != "preflight" && words[2] != kubeadm.KubeletStart
	case given.has("skip-phases"):
		skipped := strings.Split(strings.Join(given.all("skip-phases"), ","), ",")
		config.KeepsKubeletFiles = slices.Contains(skipped, kubeadm.KubeletStart)
	}
}

// moveBelow is for kubeadm's --rootfs. The kubelet's files are below it too, so nothing is known of them.
func (c *Choice) moveBelow(rootfs string) {
	rootfs, _ = filepath.Abs(rootfs) // with no working directory, kubeadm fails too
	c.Kubeadm = &kubeadm.Config{Source: "kubeadm's --rootfs", Unread: true}
	if c.Named != nil {
		c.Named.Endpoint.Path = rootfs + runtimes.Canonical(c.Named.Endpoint.Path)
	} else {
		c.Sockets = runtimes.KubeadmSockets(rootfs, runtime.GOOS)
	}
}

func socketOf(config *kubeadm.Config) string {
	if config.Socket == nil {
		return "no socket"
	}
	return config.Socket.String()
}

// kubeadmFile is kubeadm's --config. Every attempt reads it, but it is parsed again only when it has changed.
type kubeadmFile struct {
	mu     sync.Mutex
	data   []byte
	parsed *kubeadm.Config
	err    error
}

// read returns kubeadm's defaults if name is "", and an unread config with an error.
func (f *kubeadmFile) read(name string, action kubeadm.Action) (kubeadm.Config, error) {
	unread := kubeadm.Config{Action: cmp.Or(action, kubeadm.Init), Source: "kubeadm's arguments", Unread: name != ""}
	if name == "" {
		return unread, nil
	}
	if isStream(name) {
		return unread, fmt.Errorf("%s is not a regular file, so it is left for kubeadm to read", name)
	}
	data, err := ReadHead(name, kubeadm.MaxSize+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return unread, notThereYet("kubeadm's --config", name)
	case err != nil:
		return unread, err
	case len(data) == 0: // as a shell leaves it before the first write
		return unread, fault.Newf(fault.SettingMissing, "kubeadm's --config names %s, which is empty", text.Sanitize(name))
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if !bytes.Equal(data, f.data) {
		f.data = data
		f.parsed, f.err = kubeadm.Parse(data, name, action)
	}
	if f.err != nil {
		return unread, f.err
	}
	return *f.parsed, nil
}

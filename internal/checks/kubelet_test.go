package checks

import (
	"maps"
	"strings"
	"testing"
)

const (
	agrees      = "cgroupDriver: systemd\n"
	localDropIn = "/etc/systemd/system/kubelet.service.d/20-local.conf"
)

// kubeadmNode has kubeadm's drop-in and a kubelet config with the systemd driver, apart from the changes.
func kubeadmNode(changes files) files {
	all := files{dropIn: kubeadmDropIn, configYAML: agrees}
	maps.Copy(all, changes)
	return all
}

func TestEnvironmentFilesAreReadAsSystemdDoes(t *testing.T) {
	scenarios := map[string]scenario{}
	for _, applied := range []string{
		`KUBELET_KUBEADM_ARGS="--v=2 --cgroup-driver=cgroupfs"`,
		"KUBELET_KUBEADM_ARGS='--cgroup_driver cgroupfs'\r\n",
		"KUBELET_KUBEADM_ARGS=\"--v=2 \\\r\n  --cgroup-driver='cgroupfs'\"\r\n",
		"KUBELET_KUBEADM_ARGS=--v=2 \\\n  --cgroup-driver=cgroupfs\n",
		"KUBELET_KUBEADM_ARGS = --cgroup-driver=systemd --cgroup-driver=\"cgroupfs\"",
		`KUBELET_KUBEADM_ARGS="--a=\"b c\" --cgroup-driver="'cgroupfs'`,
		"# it's a comment\nstray\nKUBELET_KUBEADM_ARGS=\"--cgroup-driver=cgroupfs \" # why\n",
		"KUBELET_KUBEADM_ARGS=--v=2 # --cgroup-driver=cgroupfs\n",
		"KUBELET_KUBEADM_ARGS=\"--v=2\n--cgroup-driver=cgroupfs\n",
	} {
		scenarios[applied] = scenario{Config{}, onSystemd, kubeadmNode(files{flagsEnv: applied}), Fail, "--cgroup-driver in " + flagsEnv}
	}
	for _, ignored := range []string{
		"export KUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs\n",
		"\ufeffKUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs\n",
		"; KUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs\n",
		"OTHER='\nKUBELET_KUBEADM_ARGS=--cgroup-driver=cgroupfs\n'\n",
	} {
		scenarios[ignored] = scenario{Config{}, onSystemd, kubeadmNode(files{flagsEnv: ignored}), Pass, configYAML}
	}
	runScenarios(t, CgroupDriver, scenarios)
}

func TestUnitsAreReadAsSystemdDoes(t *testing.T) {
	const (
		extra   = "Environment=KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs\n"
		restart = "[Service]\nExecStart=\nExecStart="
	)
	local := func(content string, want Result, words string) scenario {
		return scenario{Config{}, onSystemd, kubeadmNode(files{localDropIn: content}), want, words}
	}
	runScenarios(t, CgroupDriver, map[string]scenario{
		"a drop-in":                     local("[Service]\n"+extra, Fail, localDropIn),
		"no section":                    local(extra, Pass, configYAML),
		"another section":               local("[Unit]\n"+extra, Pass, configYAML),
		"a byte order mark and CRLF":    local("\ufeff[Service]\r\nEnvironment=A=b \\\r\n KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs\r\n", Fail, localDropIn),
		"a stray line":                  local("[Service]\nstray\n"+extra, Fail, localDropIn),
		"a comment ending in backslash": local("[Service]\n# old \\\n"+extra, Fail, localDropIn),
		"a comment in a continued line": local(restart+"/bin/kubelet \\\n# --v=2\n --cgroup-driver=cgroupfs\n", Fail, "--cgroup-driver in "+localDropIn),
		"a braced variable":             local(restart+"-/bin/kubelet --cgroup-driver=${D}\nEnvironment=D=systemd\n", Pass, localDropIn),
		"a braced variable is one word": local(restart+"/bin/kubelet ${A}\nEnvironment=\"A=--v=2 --cgroup-driver=systemd\"\n", Fail, "no --config"),
		"a shell":                       local(restart+`/bin/sh -c "exec /bin/kubelet --config=/k.yaml"`, Unknown, "runs another program"),
		"a script":                      local(restart+"/usr/local/bin/start-kubelet", Unknown, "runs another program"),
		"too many environment files":    local("[Service]\n"+strings.Repeat("EnvironmentFile=-/a\n", maxEntries+1), Unknown, "than the limit"),
		"a large variable, repeated":    local(restart+"/bin/kubelet"+strings.Repeat(" $A ${A}", 100)+"\nEnvironment=A="+strings.Repeat("a", 2000), Unknown, "limit of 256 KiB"),
		"a large file, repeated":        {Config{}, onSystemd, kubeadmNode(files{localDropIn: "[Service]\n" + strings.Repeat("EnvironmentFile=/a\n", 100), "/a": strings.Repeat("#", maxFile/50)}), Unknown, "together larger"},
		"a wildcard":                    local("[Service]\nEnvironmentFile=/etc/k/*.env\n", Unknown, "wildcard"),
		"a broken header":               local("[Service] hunter2\n", Unknown, "not a valid unit file"),
		"a very long line":              local("[Service]\nEnvironment=A="+strings.Repeat("a", 5000), Unknown, "longer than 2,048 bytes"),
		"a drop-in for every service":   {Config{}, onSystemd, kubeadmNode(files{"/etc/systemd/system/service.d/a.conf": "[Service]\n" + extra}), Fail, "service.d/a.conf"},
		"/usr/local before /usr": {Config{}, onSystemd, files{
			"/usr/local/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/bin/kubelet --cgroup-driver=cgroupfs\n",
			"/usr/lib/systemd/system/kubelet.service":       "[Service]\nExecStart=/bin/kubelet --cgroup-driver=systemd\n",
		}, Fail, "/usr/local/lib"},
	})
}

func TestKubeletConfigIsReadAsTheKubeletDoes(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(agrees, ""), "\x00") + "\x00"
	large := strings.Repeat("#", maxKubeletYAML/2)
	withRuntimeConfig := containerd("v2.1.0", systemdConfig)
	const configDir = "KUBELET_KUBEADM_ARGS=--config-dir=/k"
	runScenarios(t, CgroupDriver, map[string]scenario{
		"UTF-16":                        {Config{}, onSystemd, files{configYAML: utf16}, Pass, configYAML},
		"a key given twice":             {Config{}, onSystemd, files{configYAML: "cgroupDriver: cgroupfs\n" + agrees}, Pass, configYAML},
		"a directory named .conf":       {Config{}, onSystemd, kubeadmNode(files{flagsEnv: configDir, "/k/a.conf/b.conf": "cgroupDriver: cgroupfs"}), Unknown, "/k/a.conf is a subdirectory"},
		"a drop-in's second document":   {Config{}, onSystemd, kubeadmNode(files{flagsEnv: configDir, "/k/a.conf": cgroupfsIn + "---\n" + agrees}), Fail, "/k/a.conf"},
		"a drop-in with a null":         {Config{}, onSystemd, kubeadmNode(files{flagsEnv: configDir, "/k/a.conf": "cgroupDriver: null"}), Unknown, "may remove"},
		"files that are large together": {Config{}, onSystemd, kubeadmNode(files{flagsEnv: configDir, "/k/a.conf": large, "/k/b.conf": large}), Unknown, "limit of 256 KiB"},
		"aliases":                       {Config{}, onSystemd, files{configYAML: agrees + "a: &a " + strings.Repeat("a", 1000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]"}, Unknown, "limit of 256 KiB"},
		"beta gates that are off":       {Config{KubeletVersion: "1.32"}, withRuntimeConfig, files{configYAML: cgroupfsIn + "featureGates: {AllBeta: false}"}, Fail, "the kubelet uses cgroupfs"},
		"an unreadable drop-in":         {Config{}, onSystemd, kubeadmNode(files{flagsEnv: configDir, "/k/a.conf": "forbidden"}), Unknown, "/k/a.conf"},
	})
}

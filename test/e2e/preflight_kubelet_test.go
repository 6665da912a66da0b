package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestKubeletSupport(t *testing.T) {
	const check = preflight.KubeletSupport
	kubelet := func(version string) preflight.Config { return preflight.Config{KubeletVersion: version} }
	old, current := lab.Containerd(t, lab.Containerd1, "").Start(), lab.Containerd(t, lab.Containerd2, "").Start()
	defer os.RemoveAll("/var/lib/kubelet")

	finds(t, current.Endpoint(), kubelet("1.35"), nil, check, onCgroupV1(t, preflight.Warn, preflight.Pass))
	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n")
	finds(t, current.Endpoint(), kubelet("1.35"), nil, check, onCgroupV1(t, preflight.Fail, preflight.Pass))
	finds(t, old.Endpoint(), kubelet("1.34"), nil, check, preflight.Pass)

	lab.WriteFile(t, "/var/lib/kubelet/config.yaml", "failCgroupV1: false\n")
	finds(t, current.Endpoint(), kubelet("1.38"), nil, check, preflight.Pass, "serves CRI RuntimeConfig")
	finds(t, old.Endpoint(), kubelet("1.38"), nil, check, preflight.Warn, "does not serve CRI RuntimeConfig")
}

// TestKubeletUnitAgainstSystemd has systemd start a kubelet that records its arguments, and expects preflight to find the same driver.
func TestKubeletUnitAgainstSystemd(t *testing.T) {
	const (
		envFile = "/etc/default/kubelet"
		dropIn  = "/etc/systemd/system/kubelet.service.d/20.conf"
		local   = "/usr/local/lib/systemd/system/kubelet.service"
		flag    = "--cgroup-driver=cgroupfs"
		unit    = "[Service]\nType=oneshot\nEnvironmentFile=-" + envFile + "\nExecStart=/opt/kubelet --cgroup-driver=systemd $ARGS\n"
		replace = "[Service]\nExecStart=\nExecStart="
	)
	node := lab.StartEngine(t).Create(t)
	node.Put("/opt/kubelet", "#!/bin/sh\nprintf '%s\\n' \"$@\" >/run/kubelet-args\n", 0o755)
	node.Put("/usr/lib/systemd/system/kubelet.service", "[Unit]\nStartLimitIntervalSec=0\n"+unit, 0)
	lab.Run(t, "docker", "cp", lab.Shared()+"/bin/runtimewait", node.Name+":/usr/local/bin")
	lab.Run(t, command(node.Start().Endpoint())...)
	startKubelet := func(file, content string) (gotFlag bool) {
		node.Sh("rm -f /run/kubelet-args " + envFile + " " + dropIn + " " + local)
		node.Put(file, content, 0)
		args := node.Sh("systemctl daemon-reload; systemctl start kubelet; cat /run/kubelet-args")
		return strings.Contains("\n"+args+"\n", "\n"+flag+"\n")
	}
	check := node.Exec(command("-v", "--preflight", "--api", "cri")...)

	for name, c := range map[string]struct {
		file, content string
		applies       bool
	}{
		"quotes and CRLF":               {envFile, "ARGS = \"--v=2 \\\r\n --cgroup-driver='cgroupfs'\"\r\n", true},
		"adjacent quotes":               {envFile, "# it's a comment\nARGS=\"--a=\\\"b c\\\" --cgroup-driver=\"'cgroupfs'\n", true},
		"an open quote":                 {envFile, "ARGS=\"--v=2\n" + flag + "\n", true},
		"no comment after a value":      {envFile, "ARGS=--v=2 # " + flag + "\n", true},
		"export":                        {envFile, "export ARGS=" + flag + "\n", false},
		"a variable's byte order mark":  {envFile, "\ufeffARGS=" + flag + "\n", false},
		"a unit's byte order mark":      {dropIn, "\ufeff[Service]\r\nstray\r\nEnvironment=ARGS=" + flag + "\r\n", true},
		"no section":                    {dropIn, "Environment=ARGS=" + flag + "\n", false},
		"a comment ending in backslash": {dropIn, "[Service]\n# old \\\nEnvironment=ARGS=" + flag + "\n", true},
		"a comment in a continued line": {dropIn, replace + "/opt/kubelet \\\n# --v=2\n " + flag + "\n", true},
		"a braced variable is one word": {dropIn, replace + "/opt/kubelet --cgroup-driver=systemd ${A}\nEnvironment=\"A=--v=2 " + flag + "\"\n", false},
		"/usr/local before /usr":        {local, unit + "Environment=ARGS=" + flag + "\n", true},
	} {
		if startKubelet(c.file, c.content) != c.applies {
			t.Errorf("%s: systemd passing the flag is not %t", name, c.applies)
		}
		want := map[bool]string{true: "the kubelet uses cgroupfs", false: "the kubelet uses systemd"}[c.applies]
		if output, _ := lab.Try(check...); !strings.Contains(output, want) {
			t.Errorf("%s: %q is missing from:\n%s", name, want, output)
		}
	}

	if !startKubelet(dropIn, replace+`/bin/sh -c "exec /opt/kubelet `+flag+`"`) {
		t.Error("the shell did not pass the flag")
	}
	exits(t, 0, check, "runs another program")
}

package diagnose

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	k3sSocket        = "/run/k3s/containerd/containerd.sock"
	k3sLog           = "/var/lib/rancher/k3s/agent/containerd/containerd.log"
	crioSocket       = "/run/crio/crio.sock"

	isFailed   = "ActiveState=failed SubState=failed Result=exit-code"
	isStopped  = "ActiveState=inactive SubState=dead"
	isStarting = "ActiveState=activating SubState=start"
	isRunning  = "ActiveState=active SubState=running Type=notify"
	isBetween  = "ActiveState=activating SubState=auto-restart"
	isMasked   = "LoadState=masked ActiveState=inactive SubState=dead"

	starts = "systemd[1]: Starting containerd.service - containerd container runtime..."
	exits  = "systemd[1]: containerd.service: Main process exited, code=exited, status=1/FAILURE"
	killed = "systemd[1]: containerd.service: Main process exited, code=killed, status=9/KILL"
	fails  = "systemd[1]: containerd.service: Failed with result 'exit-code'."
	says   = "containerd[60]: "
)

func diagnoseFor(stdout string, symptom Symptom) Diagnosis {
	return Trouble{Symptom: symptom}.Diagnose(stdout)
}

// fakeNode makes up the script's output, 1000 seconds after the boot.
type fakeNode struct {
	sockets []string // by default containerd's, absent
	units   []string
	facts   string
	logs    string
}

func (n fakeNode) String() string {
	out := "Welcome!"
	if n.sockets == nil {
		n.sockets = []string{"absent " + containerdSocket}
	}
	for _, s := range n.sockets {
		out += section("socket " + s)
	}
	return out + section("clock 1000.00", statLine(9, "sh", "S", 1, 1000), stamp(1000), statLine(1, "init", "S", 0, 100)) + section("all-daemons machine") +
		section("systemd /run/user/1000 system") + section("units system", n.units...) + n.facts +
		section("answered system") + section("uptime 1000.00") + n.logs
}

func section(header string, lines ...string) string {
	return sectionMarker + strings.Join(append([]string{header}, lines...), "\n") + "\n"
}

// shown is a unit as systemctl show prints it. Spaces separate the properties.
func shown(name string, properties ...string) string {
	all := strings.Join(properties, " ")
	if !strings.Contains(all, "LoadState") {
		all += " LoadState=loaded"
	}
	return "Id=" + name + "\n" + strings.Join(strings.Fields(all), "\n") + "\n"
}

func at(event string, second int) string {
	return fmt.Sprintf("%sTimestampMonotonic=%d000000", event, second)
}

// journal has one line a second up to second 999, and drops the lines that are "".
func journal(unit string, lines ...string) string {
	var entries []string
	for i, line := range slices.Backward(lines) {
		if line != "" {
			entries = append(entries, fmt.Sprintf("[%5d.000000] node %s", 1000-len(lines)+i, line))
		}
	}
	return section("journal system "+unit, entries...)
}

func containerd(properties ...string) []string {
	return []string{shown("containerd.service", properties...)}
}

func TestExplainingLine(t *testing.T) {
	const cni = says + `time="2026-01-02T03:04:05.6Z" level=error msg="failed to load cni during init" error="no network config"`
	const summary = "Main process exited, code=exited, status=1/FAILURE"
	for name, test := range map[string]struct {
		lines []string
		want  string
	}{
		"fatal before an error":   {[]string{says + `level=fatal msg="cannot run CRI" error="bad \"state\""`, says + "level=error msg=closing", exits, fails}, `cannot run CRI: bad "state"`},
		"JSON":                    {[]string{says + `{"error":"disk full","level":"fatal","msg":"no start","time":"2026-01-02T03:04:05Z"}`, exits, fails}, "no start: disk full"},
		"klog":                    {[]string{says + "F0102 03:04:05.678901    4321 server.go:12] no port", exits, fails}, "no port"},
		"through k0s":             {[]string{says + `level=info msg="containerd: bad TOML" component=containerd stream=stderr`, says + "level=info msg=respawning", exits, fails}, "containerd: bad TOML"},
		"a panic":                 {[]string{cni, says + "panic: nil map", says + "[signal SIGSEGV: invalid]", exits, fails}, "panic: nil map"},
		"a plain error, and tips": {[]string{cni, says + "Status: unknown flag: --bad", says + "See 'dockerd --help'.", exits, fails}, "Status: unknown flag: --bad"},
		"a harmless error":        {[]string{cni, exits, fails}, summary},
		"an error it outlived":    {[]string{says + "level=error msg=retrying", says + "level=info msg=serving", exits, fails}, summary},
		"an error, then a kill":   {[]string{says + "level=error msg=retrying", killed, fails}, "Main process exited, code=killed, status=9/KILL"},
		"only an earlier run's":   {[]string{says + "panic: old", exits, fails, starts, exits, fails}, summary},
		"filed after the exit":    {[]string{exits, fails, says + "containerd: late"}, "containerd: late"},
		"filed before the start":  {[]string{exits, fails, "", "", says + "containerd: early", starts, exits, fails}, "containerd: early"},
		"a timeout": {
			[]string{says + "level=info msg=loading", "systemd[1]: containerd.service: start operation timed out. Terminating.", says + "level=fatal msg=canceled", exits, fails},
			"it timed out; its last log line was: loading",
		},
	} {
		node := fakeNode{units: containerd(isFailed), logs: journal("containerd.service", append([]string{starts}, test.lines...)...)}
		if d := diagnoseFor(node.String(), Missing); d.LastError != test.want || d.Cause != "containerd.service has failed: "+test.want {
			t.Errorf("%s: want %q, got %+v", name, test.want, d)
		}
	}
}

func TestAFailedStepIsNamed(t *testing.T) {
	const steps = "ExecStartPre={ path=/bin/rm ; argv[]=/bin/rm /a ; ignore_errors=yes ; pid=5 ; code=exited ; status=1 }\n" +
		"ExecStartPre={ path=/bin/mount ; argv[]=/bin/mount -o password=hunter2 /b ; ignore_errors=no ; pid=6 ; code=exited ; status=32 }\n"
	const stepExits = "systemd[1]: containerd.service: Control process exited, code=exited, status=32/n/a"
	node := fakeNode{
		units: []string{shown("containerd.service", isFailed) + steps},
		logs:  journal("containerd.service", starts, "mount[6]: no disk", "rm[5]: cannot remove /a", stepExits, fails),
	}
	const want = "ExecStartPre=/bin/mount -o password=xxxxx /b exited with status 32: no disk"
	if d := diagnoseFor(node.String(), Missing); d.LastError != want {
		t.Errorf("want %q, got %+v", want, d)
	}
}

func TestAHintHasTheStepsThatSystemdNeeds(t *testing.T) {
	const refused = "systemd[1]: containerd.service: Start request repeated too quickly."
	requiresDisk := containerd(isStopped, "Requires=disk.mount")
	for want, node := range map[string]fakeNode{
		"({run}systemctl start containerd)":                                      {units: containerd(isFailed)},
		"({run}systemctl daemon-reload && systemctl start containerd)":           {units: containerd(isFailed, "NeedDaemonReload=yes")},
		"({run}systemctl reset-failed containerd && systemctl start containerd)": {units: containerd(isFailed), logs: journal("containerd.service", starts, exits, fails, refused, fails)},
		"({run}systemctl unmask --runtime containerd && ":                        {units: containerd(isMasked, "UnitFileState=masked-runtime")},
		"({run}systemctl status disk.mount), then start it":                      {units: requiresDisk, facts: section("broken system", "disk.mount loaded failed failed Disk")},
	} {
		if d := diagnoseFor(node.String(), Missing); !strings.Contains(d.Hint, want) {
			t.Errorf("want %q, got %+v", want, d)
		}
	}
}

func TestRestartLoopKeepsItsWording(t *testing.T) {
	const want = "containerd.service is restarting (restart count 5): containerd: bad TOML"
	for _, state := range []string{isBetween, isStarting, isRunning, "ActiveState=deactivating SubState=stop-post", isStopped + " Job=7"} {
		lines := []string{starts, says + "containerd: bad TOML", exits, fails}
		if state != isBetween {
			lines = append(lines, starts, says+"level=info msg=loading")
		}
		node := fakeNode{units: containerd(state, "NRestarts=5", at("ExecMainStart", 998)), logs: journal("containerd.service", lines...)}
		if d := diagnoseFor(node.String(), Missing); d.Cause != want || d.Dead != (state == isBetween) || d.Restarts != 5 {
			t.Errorf("%s: got %+v", state, d)
		}
	}
}

func TestDiagnose(t *testing.T) {
	both := []string{"absent " + containerdSocket, "absent " + crioSocket}
	k3s := []string{"absent " + k3sSocket}
	k3sJournal := journal("k3s.service", starts, says+"level=fatal msg=exited", exits, fails)
	docker := []string{"present /var/run/docker.sock"}
	const notListening = " is running, but is not listening on this socket"
	for name, test := range map[string]struct {
		node    fakeNode
		symptom Symptom
		cause   string
		dead    bool
	}{
		"no journal": {node: fakeNode{units: containerd(isFailed)}, cause: "containerd.service has failed: its result is exit-code", dead: true},
		"a journal from before the container's restart": {
			node:  fakeNode{units: append(containerd(isFailed), shown("init.scope", at("ActiveEnter", 1000))), logs: journal("containerd.service", starts, says+"panic: old", fails)},
			cause: "containerd.service has failed: its result is exit-code", dead: true,
		},
		"one restart": {node: fakeNode{units: containerd(isBetween, "NRestarts=1")}, cause: "containerd.service is restarting (restart count 1)"},
		"an old count": {
			node:  fakeNode{units: containerd(isBetween, "NRestarts=9", at("ExecMainStart", 1), at("ActiveEnter", 2), at("ActiveExit", 999))},
			cause: "containerd.service is restarting (restart count 9)",
		},
		"healthy since a crash": {
			node: fakeNode{
				sockets: []string{"present " + containerdSocket}, units: containerd(isRunning, "NRestarts=1", at("ExecMainStart", 900)),
				logs: journal("containerd.service", slices.Concat([]string{starts}, make([]string, 500), []string{killed, fails, starts}, make([]string, 99))...),
			},
			symptom: Restarting,
		},
		"failed, with a start job":         {node: fakeNode{units: containerd(isFailed, "Job=7")}, cause: "containerd.service is starting"},
		"masked while it runs":             {node: fakeNode{sockets: []string{"present " + containerdSocket}, units: containerd(isRunning, "LoadState=masked")}},
		"no socket yet":                    {node: fakeNode{units: containerd("ActiveState=active Type=simple", at("ExecMainStart", 9))}, cause: "containerd.service" + notListening},
		"it came up during the inspection": {node: fakeNode{units: containerd(isRunning, at("ActiveEnter", 1001))}, cause: "containerd.service" + notListening},
		"a variable names its socket": {
			node:  fakeNode{sockets: []string{"absent /run/own.sock"}, units: []string{shown("containerd.service", isFailed, "Environment=SOCK=/run/own.sock") + "ExecStart={ argv[]=containerd -a ${SOCK} ; }\n"}},
			cause: "containerd.service has failed: its result is exit-code", dead: true,
		},
		"something else accepts":    {node: fakeNode{sockets: []string{"present " + containerdSocket}, units: containerd(isFailed)}, symptom: Silent},
		"a socket that has no unit": {node: fakeNode{sockets: []string{"present " + containerdSocket}}, symptom: Refusing},
		"an unreadable config":      {node: fakeNode{units: containerd(isFailed), facts: section("unreadable system containerd.service")}},
		"run by hand, with no unit": {
			node: fakeNode{facts: proc(60, "containerd", 1, 990, "cgroup /user.slice/session-1.scope")}, cause: "containerd (PID 60)" + notListening,
		},
		"dockerd's own containerd": {
			node:  fakeNode{units: containerd(isStopped), facts: proc(50, "dockerd", 1, 900) + proc(60, "containerd", 50, 900, "cgroup /system.slice/docker.service", "arg -a /run/docker/c.sock")},
			cause: "containerd.service is not started",
		},
		"the address of another table": {
			node:  fakeNode{units: containerd(isStopped), facts: section("settings system containerd.service", "[grpc]", "uid = 0", "[debug]", `address = "/run/debug.sock"`)},
			cause: "containerd.service is not started",
		},
		"masked in favor of another": {
			node: fakeNode{sockets: both, units: append(containerd(isMasked), shown("crio.service", isStopped))}, cause: "crio.service is not started",
		},
		"one of several is installed": {node: fakeNode{sockets: both, units: []string{shown("crio.service", isMasked)}}, cause: "crio.service is masked", dead: true},
		"another runtime is on its way": {
			node:  fakeNode{sockets: both, units: append(containerd(isStarting), shown("crio.service", isFailed))},
			cause: "crio.service has failed: its result is exit-code",
		},
		"another runtime is mounted": {
			node:  fakeNode{sockets: []string{both[0], both[1] + "\n1 1 0:1 /crio /run/crio rw"}, units: containerd(isMasked)},
			cause: "containerd.service is masked",
		},
		"a stale directory": {
			node:  fakeNode{sockets: []string{both[1] + "\n1 1 0:1 /crio//deleted /run/crio rw"}},
			cause: "the bind mount of /run/crio is stale: its source was deleted, as happens when the runtime restarts",
		},
		"the enabled one of RKE2's": {
			node:  fakeNode{sockets: k3s, units: []string{shown("rke2-server.service", isStopped), shown("rke2-agent.service", isStopped, "UnitFileState=enabled")}},
			cause: "rke2-agent.service is not started",
		},
		"a fresh log file": {
			node:  fakeNode{sockets: k3s, units: []string{shown("k3s.service", isFailed)}, logs: k3sJournal + section("log usual "+k3sLog, stamp(998), "panic: new")},
			cause: "k3s.service has failed: panic: new", dead: true,
		},
		"an old log file": {
			node:  fakeNode{sockets: k3s, units: []string{shown("k3s.service", isFailed)}, logs: k3sJournal + section("log usual "+k3sLog, stamp(500), "panic: old")},
			cause: "k3s.service has failed: exited", dead: true,
		},
		"a fatal line outranks the log file's error": {
			node:  fakeNode{sockets: k3s, units: []string{shown("k3s.service", isFailed)}, logs: k3sJournal + section("log usual "+k3sLog, stamp(998), "level=error msg=noise")},
			cause: "k3s.service has failed: exited", dead: true,
		},
		"k3s under another name": {
			node:  fakeNode{sockets: k3s, units: []string{shown("k3s-edge.service", isFailed) + "ExecStart={ path=/bin/k3s ; argv[]=/bin/k3s agent ; }\n"}},
			cause: "k3s-edge.service has failed: its result is exit-code", dead: true,
		},
		"a unit that only uses k3s": {
			node: fakeNode{sockets: k3s, units: []string{shown("k3s-backup.service", isFailed) + "ExecStart={ path=/bin/k3s ; argv[]=/bin/k3s etcd-snapshot save ; }\n"}},
		},
		"k0s has not got as far as its containerd": {
			node:  fakeNode{sockets: []string{"absent /run/k0s/containerd.sock"}, units: []string{shown("k0sworker.service", "ActiveState=active Type=simple", at("ExecMainStart", 900))}},
			cause: "k0sworker.service" + notListening,
		},
		"a unit whose daemon answers is not dead": {
			node:    fakeNode{sockets: []string{"present " + containerdSocket}, units: containerd(isBetween, "NRestarts=5")},
			symptom: Failing,
		},
		"cri-dockerd's Docker has failed": {
			node: fakeNode{
				sockets: []string{"present /run/cri-dockerd.sock"}, units: []string{shown("cri-docker.service", isRunning), shown("docker.service", isFailed)},
				facts: section("related absent /run/docker.sock"), logs: journal("docker.service", starts, says+"failed to start daemon: no bridge", exits, fails),
			},
			symptom: Failing, cause: "cri-dockerd depends on Docker, and docker.service has failed: failed to start daemon: no bridge",
		},
		"the same, with a program that has another name": {
			node: fakeNode{
				sockets: []string{"present /run/cri-dockerd.sock"}, units: []string{shown("cri-docker.service", isRunning, "MainPID=60"), shown("docker.service", isFailed)},
				facts: section("related absent /run/docker.sock") + proc(60, "cri-shim", 1, 900, "listens here /run/cri-dockerd.sock"),
			},
			symptom: Failing, cause: "cri-dockerd depends on Docker, and docker.service has failed: its result is exit-code",
		},
		"dockerd has failed, and its containerd is merely stopped": {
			node: fakeNode{
				sockets: docker, units: append(containerd(isStopped), shown("docker.service", isFailed)), facts: section("related present " + containerdSocket),
			},
			symptom: Refusing, cause: "docker.service has failed: its result is exit-code", dead: true,
		},
		"a k0s controller with no worker": {node: fakeNode{sockets: []string{"absent /run/k0s/containerd.sock"}, units: []string{shown("k0scontroller.service", isFailed)}}},
		"dockerd only on TCP": {
			node:    fakeNode{sockets: docker, units: []string{shown("docker.service", isFailed)}, facts: section("settings system docker.service", `{"hosts": ["tcp://:2376"]}`)},
			symptom: Refusing,
		},
		"a masked socket unit that dockerd does not use": {
			node: fakeNode{
				sockets: docker, units: []string{shown("docker.service", isStopped), shown("docker.socket", isMasked)},
				facts: section("settings system docker.service", `{"hosts": ["tcp://:2376", "unix:///var/run/docker.sock"]}`),
			},
			symptom: Refusing, cause: "docker.service is not started",
		},
	} {
		if d := diagnoseFor(test.node.String(), test.symptom); d.Cause != test.cause || d.Dead != test.dead {
			t.Errorf("%s: want %q and Dead=%t, got %+v", name, test.cause, test.dead, d)
		}
	}
}

func TestOutputCutShort(t *testing.T) {
	moved := fakeNode{units: containerd(isFailed), facts: section("settings system containerd.service", "[grpc]", `address = "/run/moved.sock"`)}.String()
	for i := range moved {
		if d := diagnoseFor(moved[:i], Missing); d.Cause != "" || d.Dead {
			t.Fatalf("after %q, got %+v", moved[:i], d)
		}
	}
	// Without the node's time, a unit's age and so its state cannot be judged.
	untimed, _, _ := strings.Cut(fakeNode{units: containerd(isFailed)}.String(), section("uptime 1000.00"))
	if d := diagnoseFor(untimed, Missing); d.Cause != "" || d.Dead || !strings.Contains(d.Hint, "by hand") {
		t.Errorf("with no uptime, got %+v", d)
	}
	secret := fakeNode{units: containerd(isStarting), logs: journal("containerd.service", says+"using http://me:hunter2@proxy")}.String()
	for i := range secret {
		if d := diagnoseFor(secret[:i], Missing); strings.Contains(d.Cause, "hunter") {
			t.Fatalf("after %q, got %+v", secret[:i], d)
		}
	}
}

func TestQuote(t *testing.T) {
	for line, want := range map[string]string{
		`Get "https://me:p@s/s?@proxy:3128/v2": EOF`:                            `Get "https://xxxxx@proxy:3128/v2": EOF`,
		`HTTP_PROXY=me:hunter2@proxy:3128 is bad`:                               `HTTP_PROXY=xxxxx@proxy:3128 is bad`,
		`Get "https://bucket/a?sig=hunter2": EOF`:                               `Get "https://bucket/a?xxxxx": EOF`,
		`{Username:me Password:hunter2 Auth:aHVudGVy IdentityToken:hunter2 A:}`: `{Username:me Password:xxxxx Auth:xxxxx IdentityToken:xxxxx A:}`,
		`3| password = "hunter 2" is bad`:                                       `3| password = xxxxx is bad`,
		`{"client_secret": "hunter\"2", "a": 1}`:                                `{"client_secret": xxxxx, "a": 1}`,
		`{\"auth\":\"hunter 2\"}`:                                               `{\"auth\":xxxxx`,
		`Authorization: Basic aHVudGVy sent`:                                    `Authorization: xxxxx sent`,
		`sent Bearer hunter2`:                                                   `sent Bearer xxxxx`,
		`k3s agent --token hunter2 --debug`:                                     `k3s agent --token xxxxx --debug`,
		`join with K10abc::server:hunter2 failed`:                               `join with xxxxx failed`,
		"pass\x1b[0mword=hunter2\a":                                             `password=xxxxx`,
		`2026/01/02 03:04:05 process with PID 4321 is still running`:            `process with PID N is still running`,
		`read 10.0.0.1:40312->10.0.0.2:6443 failed after 1.503s at 0xc000123f`:  `read 10.0.0.1->10.0.0.2:6443 failed after Ns at 0xN`,
		`unauthorized: /etc/containerd/config.toml: (8, 14)`:                    `unauthorized: /etc/containerd/config.toml: (8, 14)`,
		strings.Repeat("é", 500) + " token=" + strings.Repeat("s", 500):         strings.Repeat("é", 98) + " ... " + strings.Repeat("é", 92) + " token=xxxxx",
	} {
		if got := quote(line); got != want {
			t.Errorf("quote(%q)\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestCommandTakesSocketsAsData(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the script reads /proc")
	}
	dir := t.TempDir()
	argv := Command([]string{dir + containerdSocket, dir + "/$(touch a)';touch b;' *.sock", dir + "/x" + section("socket absent "+containerdSocket) + "x"}, "-$(touch c)")
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	stdout, _ := cmd.Output()
	if sockets := parse(string(stdout)).sockets; len(sockets) != 2 || !strings.HasSuffix(sockets[1].path, "/$(touch a)';touch b;' *.sock") {
		t.Errorf("want the two paths that have no line break, got %+v", sockets)
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("the script made %v", made)
	}
	if d := diagnoseFor(string(stdout), Missing); d.Cause != "" || d.Unit != "" {
		t.Errorf("a path below another root got %+v", d)
	}
}

func FuzzDiagnose(f *testing.F) {
	f.Add(fakeNode{units: containerd(isBetween, "NRestarts=5"), logs: journal("containerd.service", starts, says+"panic: \x1b[31mx", exits, fails)}.String(), uint8(Missing))
	f.Add(fakeNode{units: containerd(isStopped, "Job=1 After=a.service"), facts: section("jobs system", shown("a.service", "After=containerd.service"))}.String(), uint8(Refusing))
	f.Add(fakeNode{
		sockets: []string{"present " + k3sSocket}, units: []string{shown("k3s.service", isRunning, at("ExecMainStart", 5))},
		logs: section("log usual "+k3sLog, stamp(998), "level=info msg=x"),
	}.String(), uint8(Silent))
	f.Fuzz(func(t *testing.T, stdout string, symptom uint8) {
		d := diagnoseFor(stdout, Symptom(symptom%9))
		all := d.Unit + d.State + d.LastError + d.Cause + d.Hint
		if !utf8.ValidString(all) || strings.ContainsFunc(all, unicode.IsControl) || len(d.LastError) > 2*maxLine {
			t.Errorf("unfit to print: %#v", d)
		}
		if d.Dead && (d.Cause == "" || d.State == "not-found") || d.Cause != "" && d.Hint == "" {
			t.Errorf("inconsistent: %+v", d)
		}
	})
}

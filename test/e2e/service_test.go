package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	crioSocket       = "/run/crio/crio.sock"
	dockerSocket     = "/var/run/docker.sock"
	k3sSocket        = "/run/k3s/containerd/containerd.sock"

	breakContainerdConfig = "echo 'BinaryName = /usr/bin/x' >>/etc/containerd/config.toml"
	tomlError             = "failed to load TOML: /etc/containerd/config.toml: ("
	// When containerd 1.6 panics as it starts, its main goroutine goes on with no server. At times that makes its socket,
	// or panics too and exits before the first panic is printed.
	secondPanic = "nil pointer dereference"
)

// serviceNode is a systemd node that tests share.
type serviceNode struct {
	*lab.Node
	// enter is the command line that runs a command in it.
	enter []string
	// symptom is what a probe would see. A socket that does not exist is Missing in any case.
	symptom diagnose.Symptom
	// mayHang keeps the script's own time limits.
	mayHang bool
}

// diagnosis asks about the sockets, or with none about the well-known ones.
func diagnosis(t *testing.T, node serviceNode, sockets ...string) diagnose.Diagnosis {
	t.Helper()
	if len(sockets) == 0 {
		for _, socket := range runtimes.NodeSockets("") {
			sockets = append(sockets, socket.Path)
		}
	}
	symptom := node.symptom
	if _, code := lab.Try(slices.Concat(node.enter, []string{"sh", "-c", `for s; do [ -S "$s" ] && exit; done`, "sh"}, sockets)...); code != 0 {
		symptom = diagnose.Missing
	}
	argv := diagnose.Command(sockets, "")
	if !node.mayHang {
		// The result must not depend on the machine's speed.
		argv[2] = strings.ReplaceAll(argv[2], "limited 4 ", "limited 600 ")
	}
	return diagnose.Trouble{Symptom: symptom}.Diagnose(lab.Run(t, slices.Concat(node.enter, argv)...) + "\n")
}

// verdict is the expected diagnosis. Cause and hint are parts of it, and an empty one must be empty.
type verdict struct {
	unit, cause, hint string
	dead              bool
}

func (n serviceNode) becomes(t *testing.T, want verdict, sockets ...string) (d diagnose.Diagnosis) {
	t.Helper()
	has := func(text, part string) bool { return strings.Contains(text, part) && (part != "" || text == "") }
	lab.Eventually(t, func() string {
		d = diagnosis(t, n, sockets...)
		if d.Unit != want.unit || d.Dead != want.dead || !has(d.Cause, want.cause) || !has(d.Hint, want.hint) {
			return fmt.Sprintf("want %+v, got %+v", want, d)
		}
		return ""
	})
	t.Logf("%+v", d)
	return d
}

func (n serviceNode) seeing(symptom diagnose.Symptom) serviceNode {
	n.symptom = symptom
	return n
}

func (n serviceNode) through(argv ...string) serviceNode {
	n.enter = slices.Concat(n.enter, argv)
	return n
}

func (n serviceNode) sh(t *testing.T, script string) {
	t.Helper()
	lab.Run(t, n.Exec("sh", "-ec", script)...)
}

// unit writes a unit or a drop-in, which lasts until the next reset.
func (n serviceNode) unit(t *testing.T, name string, lines ...string) {
	t.Helper()
	lab.Run(t, n.Exec("sh", "-ec", `mkdir -p "${0%/*}"; echo "$1" >"$0"; systemctl daemon-reload`, "/run/systemd/system/"+name, strings.Join(lines, "\n"))...)
}

// followHint runs the last command that a hint gives.
func (n serviceNode) followHint(t *testing.T, d diagnose.Diagnosis) {
	t.Helper()
	n.sh(t, strings.TrimSuffix(d.Hint[strings.LastIndex(d.Hint, "{run}")+len("{run}"):], ")"))
}

// reset leaves containerd stopped, with its own config, as the only runtime.
func (n serviceNode) reset(t *testing.T) {
	n.sh(t, `units=$(ls /run/systemd/system | grep -E '\.(service|socket)$' | sed s/@/@0/) || true
		systemctl kill --signal KILL $units containerd || true
		systemctl stop $units containerd || true
		rm -rf /run/systemd/system/* /etc/systemd/system/containerd.service /run/containerd /run/k3s /run/*.sock /var/lib/containerd /var/lib/rancher /etc/docker /etc/rancher
		cp /root/config.toml /etc/containerd; systemctl daemon-reload; systemctl reset-failed`)
}

// describeIfFailed shows what an earlier test may have left on the node.
func (n serviceNode) describeIfFailed(t *testing.T) {
	if t.Failed() {
		state, _ := lab.Try(n.Exec("sh", "-c", "find /run -type s; ps -eo pid,ppid,stat,cgroup:60,args; systemctl list-jobs")...)
		t.Log(state)
	}
}

func TestServiceDiagnosis(t *testing.T) {
	node := lab.StartEngine(t).Create(t, "--volume", "/usr:/host:ro").Start()
	lab.Run(t, command(node.Endpoint())...)
	node.Sh("cp /etc/containerd/config.toml /root")
	n := serviceNode{Node: node, enter: node.Exec(), symptom: diagnose.Refusing}
	tests := map[string]func(*testing.T, serviceNode){
		"not installed, not started, masked": testAbsentUnits,
		"a bad config":                       testBadConfig,
		"a unit that cannot run":             testUnitCannotRun,
		"a step or a requirement fails":      testFailedSteps,
		"killed after each start":            testKilledRepeatedly,
		"stuck, then timed out":              testStuckStart,
		"running":                            testRunningUnit,
		"a slow simple service":              testSlowSimpleService,
		"a variable names the config":        testConfigInAVariable,
		"dockerd":                            testDockerUnits,
		"k3s":                                testSupervisorLog,
		"stand-ins":                          testStandInUnits,
		"a user's units":                     testUserUnits,
		"not the owner":                      testNotTheOwner,
		"mounted sockets":                    testMountedSockets,
		"systemctl does not answer":          testSystemctlUnavailable,
	}
	// They share the node, so a fixed order makes a failure repeatable.
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			n.reset(t)
			defer n.describeIfFailed(t)
			tests[name](t, n)
		})
	}
}

func testAbsentUnits(t *testing.T, n serviceNode) {
	n.becomes(t, verdict{"crio.service", "CRI-O is not installed", "install CRI-O", false}, crioSocket)
	stopped := verdict{"containerd.service", "containerd.service is not started", "({run}systemctl start containerd)", false}
	n.becomes(t, stopped)

	n.sh(t, "systemctl mask containerd")
	n.followHint(t, n.becomes(t, verdict{"containerd.service", "containerd.service is masked", "unmask", true}, containerdSocket))

	n.StopContainerd()
	n.sh(t, "mv /lib/systemd/system/containerd.service /root; systemctl daemon-reload")
	defer n.sh(t, "mv /root/containerd.service /lib/systemd/system")
	n.becomes(t, verdict{"", "no runtime for these sockets is installed", "install", false})
}

func testBadConfig(t *testing.T, n serviceNode) {
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no", "ExecStartPre=-/bin/sh -c 'echo modprobe: FATAL: Module overlay not found; exit 1'")
	n.sh(t, breakContainerdConfig+"; systemctl start containerd || true")
	d := n.becomes(t, verdict{"containerd.service", "containerd.service has failed: containerd: " + tomlError, "journalctl -u containerd", true})
	lab.Contains(t, d.LastError, tomlError)

	n.unit(t, "containerd.service.d/test.conf", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "RestartSec=1h")
	n.sh(t, "systemctl start --no-block containerd")
	n.becomes(t, verdict{"containerd.service", "is restarting (restart count 0): containerd: " + tomlError, "journalctl", false})

	n.unit(t, "containerd.service.d/test.conf", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "RestartSec=300ms")
	n.sh(t, "systemctl stop containerd; systemctl start --no-block containerd")
	n.becomes(t, verdict{"containerd.service", tomlError, "journalctl", true})
	n.through("env", "PATH=/root/busybox:/bin").withBusybox(t).becomes(t, verdict{"containerd.service", tomlError, "journalctl", true})

	// After the repair the count stays, and the start is slow.
	n.unit(t, "containerd.service.d/slow.conf", "[Service]", "ExecStart=", "ExecStart=/bin/sleep 1h")
	n.sh(t, "until pgrep -xf '/bin/sleep 1h'; do sleep 0.1; done")
	if d := n.becomes(t, verdict{"containerd.service", tomlError, "journalctl", false}); d.Restarts < 3 {
		t.Errorf("the count of restarts was lost: %+v", d)
	}
}

// withBusybox fills /root/busybox with a shell and tools.
func (n serviceNode) withBusybox(t *testing.T) serviceNode {
	n.sh(t, "mkdir -p /root/busybox; /host/bin/busybox --install -s /root/busybox")
	return n
}

func testUnitCannotRun(t *testing.T, n serviceNode) {
	for setting, cause := range map[string]string{
		"ExecStart=/usr/bin/absent":                        "/usr/bin/absent is missing or cannot be run",
		"ExecStart=/bin/true\nEnvironmentFile=/etc/absent": "Failed to load environment files",
	} {
		n.unit(t, "crio.service", "[Service]", setting)
		n.sh(t, "systemctl start crio || true")
		n.becomes(t, verdict{"crio.service", cause, "systemctl start crio", true}, crioSocket)
	}
	n.unit(t, "crio.service", "[Unit]", "Requires=first.service", "After=first.service", "[Service]", "ExecStart=/bin/true")
	n.unit(t, "first.service", "[Service]", "Type=oneshot", "ExecStart=/bin/false")
	n.sh(t, "systemctl reset-failed; systemctl start crio || true")
	n.becomes(t, verdict{"crio.service", "is not started: Dependency failed", "systemctl start crio", false}, crioSocket)

	n.unit(t, "crio.service", "[Service]")
	n.becomes(t, verdict{"crio.service", "has an invalid unit file", "systemctl status crio", false}, crioSocket)
}

func testFailedSteps(t *testing.T, n serviceNode) {
	start := func(lines ...string) {
		n.unit(t, "containerd.service.d/test.conf", append([]string{"[Unit]", "StartLimitIntervalSec=0", "[Service]", "Restart=no"}, lines...)...)
		n.sh(t, "systemctl stop containerd; systemctl reset-failed; systemctl start containerd || true")
	}
	// The pauses let journald file each line under the unit.
	const ignored = `ExecStartPre=-/bin/bash -c 'rm /run/absent; sleep 0.2'`
	for step, cause := range map[string]string{
		"ExecStartPre=/usr/bin/test -d /data":                       "has failed: ExecStartPre=/usr/bin/test -d /data exited with status 1",
		`ExecStartPre=/bin/sh -c 'echo no disk; sleep 0.2; exit 3'`: "exit 3 exited with status 3: no disk",
		"ExecStartPost=/usr/bin/absent -x":                          "ExecStartPost=/usr/bin/absent is missing or cannot be run",
	} {
		start(ignored, step)
		n.becomes(t, verdict{"containerd.service", cause, "systemctl start containerd", true}, containerdSocket)
	}
	// The drop-in is repaired, but systemd has not read it.
	n.sh(t, "echo >/run/systemd/system/containerd.service.d/test.conf")
	n.followHint(t, n.becomes(t, verdict{"containerd.service", "has failed", "daemon-reload", true}, containerdSocket))

	n.unit(t, "disk.service", "[Service]", "Type=oneshot", "ExecStart=/bin/false")
	for setting, cause := range map[string]string{
		"Requires=disk.service\nAfter=disk.service": "it requires disk.service, which has failed",
		"Requires=absent.service":                   "it requires absent.service, which is not installed",
		"AssertPathExists=/absent":                  "is not started: Assertion failed",
	} {
		start("[Unit]", setting)
		n.becomes(t, verdict{"containerd.service", cause, "systemctl status", false}, containerdSocket)
	}

	n.reset(t)
	n.sh(t, "systemctl mask --runtime containerd")
	n.followHint(t, n.becomes(t, verdict{"containerd.service", "is masked", "unmask --runtime", true}, containerdSocket))
}

func testKilledRepeatedly(t *testing.T, n serviceNode) {
	n.unit(t, "containerd.service.d/test.conf", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "RestartSec=1s",
		"ExecStartPost=/bin/sh -c '(sleep 0.3; kill -KILL $MAINPID) &'")
	n.sh(t, "systemctl start containerd")
	const cause = "): Main process exited, code=killed, status=9/KILL"
	n.seeing(diagnose.Restarting).becomes(t, verdict{"containerd.service", cause, "journalctl", true}, containerdSocket)
	for range 10 {
		d := diagnosis(t, n.seeing(diagnose.Restarting), containerdSocket)
		want := fmt.Sprint("containerd.service is restarting (restart count ", d.Restarts, cause)
		if d.Cause != want {
			t.Errorf("while %s, the cause is %q, not %q", d.State, d.Cause, want)
		}
	}
}

func testStuckStart(t *testing.T, n serviceNode) {
	// containerd waits for the lock on its database.
	const database = "/var/lib/containerd/io.containerd.metadata.v1.bolt"
	n.sh(t, "mkdir -p "+database)
	n.unit(t, "lock.service", "[Service]", "Type=notify", "NotifyAccess=all", "ExecStart=flock "+database+"/meta.db sh -c 'systemd-notify --ready; sleep 1h'")
	n.sh(t, "systemctl start lock; systemctl start --no-block containerd")
	n.becomes(t, verdict{"containerd.service", "is starting: it is waiting for the lock on " + database + "/meta.db, which is held by flock", "let that program finish", false})

	n.unit(t, "crio.service", "[Service]", "Type=notify", "TimeoutStartSec=500ms", "TimeoutStopSec=1h",
		`ExecStart=/bin/sh -c 'trap "" TERM; echo "level=info msg=Restoring"; exec sleep 1h'`)
	n.sh(t, "systemctl start --no-block crio")
	n.becomes(t, verdict{"crio.service", "has timed out", "journalctl -u crio", false}, crioSocket)
	n.sh(t, "systemctl kill --signal KILL crio")
	n.becomes(t, verdict{"crio.service", "has failed: it timed out; its last log line was: Restoring", "journalctl -u crio", true}, crioSocket)
	// containerd may yet start.
	n.becomes(t, verdict{"crio.service", "has failed", "journalctl -u crio", false})

	// So it may if systemd has ended only the script that started it.
	n.sh(t, "systemctl kill --signal KILL containerd; systemctl stop containerd")
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no", "KillMode=process", "ExecStart=", "ExecStart=/bin/sh -c 'containerd & exit 1'")
	n.sh(t, "systemctl start containerd || true")
	n.becomes(t, verdict{"containerd.service", "; now it is waiting for the lock", "let that program finish", false}, containerdSocket)
}

func testRunningUnit(t *testing.T, n serviceNode) {
	n.sh(t, "systemctl start containerd")
	n.seeing(diagnose.Silent).becomes(t, verdict{"containerd.service", "is running but does not answer", "journalctl", false})
	n.sh(t, "systemctl kill --signal STOP containerd")
	n.followHint(t, n.seeing(diagnose.Silent).becomes(t, verdict{"containerd.service", "does not answer: it is stopped by a signal", "kill -CONT", false}))
	n.sh(t, "crictl info; rm "+containerdSocket)
	n.followHint(t, n.becomes(t, verdict{"containerd.service", "is running, but its socket " + containerdSocket + " is gone", "restart", false}))
	n.sh(t, "test -S "+containerdSocket)

	n.sh(t, `printf '[grpc]\naddress = "/run/moved.sock"\n' >>/etc/containerd/config.toml; systemctl restart containerd; rm -f `+containerdSocket)
	n.becomes(t, verdict{"", "listens on /run/moved.sock", "name that endpoint", false}, containerdSocket)
}

func testSlowSimpleService(t *testing.T, n serviceNode) {
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Type=simple", "ExecStart=", "ExecStart=/bin/sh -c 'sleep 1h; exec containerd'")
	n.sh(t, "systemctl start containerd")
	d := n.becomes(t, verdict{"containerd.service", "is running, but is not listening on this socket", "allow more time", false}, containerdSocket)
	if strings.Contains(d.Hint, "restart") {
		t.Errorf("it may still be starting, but the hint is %q", d.Hint)
	}
}

// Flatcar's unit is like this.
func testConfigInAVariable(t *testing.T, n serviceNode) {
	n.sh(t, `printf '[grpc]\naddress = "/run/own.sock"\nbad = x\n' >/root/own.toml; echo CONTAINERD_CONFIG=/root/own.toml >/root/own.env`)
	for _, setting := range []string{"Environment=CONTAINERD_CONFIG=/root/own.toml", "EnvironmentFile=/root/own.env"} {
		n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no", setting, "ExecStart=", "ExecStart=/usr/bin/containerd --config ${CONTAINERD_CONFIG}")
		n.sh(t, "systemctl start containerd || true")
		n.becomes(t, verdict{"containerd.service", "has failed: containerd: failed to load TOML: /root/own.toml", "journalctl", true}, "/run/own.sock")
	}
}

func testDockerUnits(t *testing.T, n serviceNode) {
	n.unit(t, "docker.socket", "[Socket]", "ListenStream=/var/run/docker.sock")
	n.unit(t, "docker.service", "[Unit]", "Requires=docker.socket containerd.service", "After=containerd.service provisioned.target",
		"StartLimitBurst=3", "StartLimitIntervalSec=60", "[Service]", "Type=notify", "Restart=on-failure",
		"ExecStart=/host/sbin/dockerd -H fd:// --containerd "+containerdSocket+" --bridge none --iptables=false --ip-forward=false --oom-score-adjust 0 --storage-driver vfs")
	n.followHint(t, n.becomes(t, verdict{"docker.socket", "docker.socket is not started", "systemctl start docker.socket", false}, dockerSocket))

	n.unit(t, "provisioned.target", "[Unit]", "Wants=provision.service", "After=provision.service")
	n.unit(t, "provision.service", "[Service]", "Type=oneshot", "ExecStart=/bin/sleep 1h")
	n.sh(t, "systemctl start containerd; systemctl start --no-block provisioned.target docker")
	n.seeing(diagnose.Silent).becomes(t, verdict{"docker.service", "docker.service is queued behind provision.service", "list-jobs", false}, dockerSocket)

	n.sh(t, `mkdir /etc/docker; echo '{"registry-mirrors": ["ftp://me:hunter2@mirror.example/?key=hunter2"]}' >/etc/docker/daemon.json; systemctl stop provision`)
	d := n.becomes(t, verdict{"docker.service", "has failed: failed to start daemon: invalid mirror", "reset-failed", true}, dockerSocket)
	if strings.Contains(fmt.Sprint(d), "hunter2") || !strings.Contains(d.Cause, "mirror.example") {
		t.Errorf("want the mirror without its password: %+v", d)
	}
	n.sh(t, "rm /etc/docker/daemon.json")
	n.followHint(t, d)

	n.sh(t, "rm /run/docker.sock")
	n.followHint(t, n.becomes(t, verdict{"docker.socket", "is listening, but its socket /run/docker.sock is gone", "restart docker.socket", false}, dockerSocket))
	n.sh(t, "test -S /run/docker.sock")

	// Each client of docker.socket makes systemd start containerd again, until both have hit their limits.
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no")
	n.sh(t, "systemctl stop docker containerd; "+breakContainerdConfig)
	lab.Eventually(t, func() string {
		lab.Try(command("--once", n.Endpoint()+dockerSocket)...)
		if d = diagnosis(t, n, dockerSocket); !strings.Contains(d.Hint, "then start Docker again") {
			return fmt.Sprintf("got %+v", d)
		}
		return ""
	})
	n.sh(t, "cp /root/config.toml /etc/containerd; sleep 3") // a socket's trigger limit holds for 2 s
	for _, inParentheses := range regexp.MustCompile(`\(\{run\}(systemctl [^)]*)\)`).FindAllStringSubmatch(d.Hint, -1) {
		n.sh(t, inParentheses[1])
	}
	lab.Run(t, command(n.Endpoint()+dockerSocket)...)
}

// The real containerd runs as k3s runs it.
func testSupervisorLog(t *testing.T, n serviceNode) {
	const dir = "/var/lib/rancher/k3s/agent/containerd"
	n.unit(t, "k3s.service", "[Unit]", "StartLimitIntervalSec=0", "[Service]", "Type=notify", "Restart=always", "RestartSec=1s",
		"ExecStart=/bin/sh -c 'containerd -a "+k3sSocket+" --root "+dir+" >>"+dir+`/containerd.log 2>&1; echo "level=fatal msg=exited"; exit 1'`)
	// Everything after the two meta pages of the database is zeroed.
	n.sh(t, "systemctl start containerd; systemctl stop containerd; mkdir -p "+dir+"; cp -r /var/lib/containerd/*.bolt "+dir+
		"; cd "+dir+"/*.bolt; size=$(stat -c %s meta.db); truncate -s 8192 meta.db; truncate -s $size meta.db; systemctl start --no-block k3s")
	n.becomes(t, verdict{"k3s.service", "): panic: invalid freelist page", dir + "/containerd.log", true})

	// In the journal too, the panic comes before its stack trace.
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no")
	n.sh(t, "cp "+dir+"/*.bolt/meta.db /var/lib/containerd/*.bolt; systemctl start containerd || true")
	const cause = "has failed: panic: invalid freelist page"
	lab.Eventually(t, func() string {
		d := diagnosis(t, n, containerdSocket)
		if strings.Contains(d.Cause, secondPanic) {
			n.sh(t, "systemctl reset-failed; systemctl start containerd || true")
		}
		if !strings.Contains(d.Cause, cause) || !strings.Contains(d.Cause, "may be damaged") {
			return fmt.Sprintf("got %+v", d)
		}
		return ""
	})
	n.becomes(t, verdict{"containerd.service", cause, "journalctl", true}, containerdSocket)

	// A k3s that uses another runtime starts no containerd, and is not blamed for that socket.
	n.sh(t, "systemctl stop k3s")
	n.unit(t, "k3s.service", "[Service]", "Type=notify", "ExecStart=/bin/false")
	n.sh(t, "systemctl start k3s || true")
	n.becomes(t, verdict{"k3s.service", "has failed", "k3s", true}, k3sSocket)
	n.sh(t, "mkdir -p /etc/rancher/k3s; echo 'container-runtime-endpoint: /run/crio/crio.sock' >/etc/rancher/k3s/config.yaml")
	// No retry, since the log that is left over would be too old to quote after a while.
	if d := diagnosis(t, n, k3sSocket); d.Cause != "" || d.Unit != "" {
		t.Errorf("k3s or its old log is blamed: %+v", d)
	}
}

func testStandInUnits(t *testing.T, n serviceNode) {
	for unit, socket := range map[string]string{
		"crio.service":                            "/var/run/crio/crio.sock",
		"cri-docker.service":                      "/run/cri-dockerd.sock",
		"podman.service":                          "/run/podman/podman.sock",
		"rke2-agent.service":                      k3sSocket,
		"k0sworker.service":                       "/run/k0s/containerd.sock",
		"snap.microk8s.daemon-containerd.service": "/var/snap/microk8s/common/run/containerd.sock",
	} {
		n.unit(t, unit, "[Service]", `ExecStart=/bin/sh -c 'echo "level=fatal msg=broken"; echo "level=error msg=noise"; exit 1'`)
		n.sh(t, "systemctl start "+unit)
		n.becomes(t, verdict{unit, unit + " has failed: broken", "journalctl -u " + strings.TrimSuffix(unit, ".service"), true}, socket)
		// Each installed unit takes some of the time that a diagnosis has.
		n.sh(t, "systemctl reset-failed; rm /run/systemd/system/"+unit)
	}
	n.unit(t, "k3s-edge.service", "[Service]", "ExecStart=/bin/sh -c 'echo panic: named; exit 1' /bin/k3s agent")
	n.sh(t, "systemctl start k3s-edge")
	n.becomes(t, verdict{"k3s-edge.service", "has failed: panic: named", "journalctl -u k3s-edge", true}, k3sSocket)

	n.unit(t, "cri-docker.socket", "[Socket]", "ListenStream=/run/cri-dockerd.sock")
	n.unit(t, "cri-docker.service", "[Service]", "ExecStart=/bin/sleep 1h")
	n.unit(t, "docker.service", "[Service]", "ExecStart=/bin/sh -c 'echo failed to start daemon: no bridge; sleep 0.5; exit 1'")
	n.sh(t, "systemctl start cri-docker.socket; systemctl start cri-docker docker")
	const behind = "cri-dockerd depends on Docker, and docker.service has failed: failed to start daemon: no bridge"
	n.seeing(diagnose.Failing).becomes(t, verdict{"cri-docker.service", behind, "journalctl -u docker", false}, "/run/cri-dockerd.sock")

	n.unit(t, "custom.socket", "[Socket]", "ListenStream=/run/custom.sock")
	n.unit(t, "custom.service", "[Service]", "Type=notify", "ExecStart=/bin/sh -c 'echo level=warning msg=loading; exec sleep 1h'")
	n.sh(t, "systemctl start custom.socket; systemctl start --no-block custom.service")
	n.seeing(diagnose.Silent).becomes(t, verdict{"custom.service", "is starting; its last log line is: loading", "journalctl -u custom", false}, "/run/custom.sock")
}

func testUserUnits(t *testing.T, n serviceNode) {
	// The node has no logind to prepare a session.
	n.unit(t, "user@.service", "[Service]", "Type=notify", "Slice=user-%i.slice", "Delegate=yes", "RuntimeDirectory=user/%i",
		"Environment=XDG_RUNTIME_DIR=/run/user/%i HOME=/root", "ExecStart=/lib/systemd/systemd --user")
	n.sh(t, `mkdir -p /run/systemd/user; cd /run/systemd/user
		printf '[Socket]\nListenStream=%%t/podman/podman.sock\n' >podman.socket
		printf '[Service]\nExecStart=/bin/sh -c "echo Error: cannot set up namespace; sleep 0.5; exit 125"\n' >podman.service
		systemctl start user@0`)
	n = n.through("env", "XDG_RUNTIME_DIR=/run/user/0")
	const socket = "/run/user/0/podman/podman.sock"
	n.becomes(t, verdict{"podman.socket", "is not started", "({run}systemctl --user start podman.socket)", false}, socket)
	n.sh(t, "XDG_RUNTIME_DIR=/run/user/0 systemctl --user start podman")
	n.becomes(t, verdict{"podman.service", "has failed: Error: cannot set up namespace", "journalctl --user -u podman", true}, socket)
	n.becomes(t, verdict{}, "/run/user/1000/podman/podman.sock")
}

func testNotTheOwner(t *testing.T, n serviceNode) {
	n.unit(t, "containerd.service.d/test.conf", "[Service]", "Restart=no")
	n.sh(t, breakContainerdConfig+"; systemctl start containerd || true")
	failed := verdict{"containerd.service", tomlError, "journalctl", true}
	n.becomes(t, failed, containerdSocket)
	n.becomes(t, verdict{}, "/tmp/root"+containerdSocket, "/tmp/root"+crioSocket)
	n.becomes(t, verdict{}, "/run/docker/containerd/containerd.sock")
	n.becomes(t, verdict{}, "/run/$(touch /tmp/injected)';touch /tmp/injected;'\n*.sock")
	n.sh(t, "test ! -e /tmp/injected")

	n.unit(t, "by-hand.service", "[Service]", "Type=notify", "ExecStart=containerd --config /root/config.toml")
	n.sh(t, "systemctl start by-hand; rm "+containerdSocket)
	n.becomes(t, verdict{"by-hand.service", "by-hand.service is running, but its socket", "systemctl restart by-hand", false}, containerdSocket)

	n.sh(t, `systemctl stop by-hand; printf '[grpc]\nuid = 0\naddress = "/run/moved.sock"\n' >>/etc/containerd/config.toml`)
	n.becomes(t, verdict{hint: "containerd.service is configured for /run/moved.sock"}, containerdSocket)
	n.becomes(t, failed, "/run/moved.sock")
}

func testMountedSockets(t *testing.T, n serviceNode) {
	n.sh(t, "systemctl start containerd; touch /run/mounted.sock; mount --bind "+containerdSocket+" /run/mounted.sock")
	defer n.sh(t, "umount /run/mounted.sock")
	// Its process shows whose socket it is, under any path.
	n.seeing(diagnose.Silent).becomes(t, verdict{"containerd.service", "is running but does not answer", "journalctl", false}, "/run/mounted.sock")
	n.sh(t, "systemctl restart containerd")
	n.becomes(t, verdict{"", "the bind mount of /run/mounted.sock is stale", "mount the socket's directory", false}, "/run/mounted.sock")

	n.sh(t, "systemctl mask --now containerd")
	n.becomes(t, verdict{"containerd.service", "is masked", "unmask", true}, containerdSocket)
	// As in a container that has its host's socket directory, its host's /run, and its host's /run and processes.
	n.through("unshare", "--mount", "sh", "-ec", `mount --bind /tmp /run/containerd; exec "$@"`, "sh").becomes(t, verdict{}, containerdSocket)
	n.through("unshare", "--pid", "--fork", "--mount-proc").becomes(t, verdict{}, containerdSocket)
	n.through("unshare", "--mount", "sh", "-ec", `mkdir -p /root/guest; cd /root/guest; mount --bind . .; cd /root/guest
		for dir in usr run proc dev; do mkdir -p $dir; mount --rbind /$dir $dir; done; cp -Pn /bin /lib /lib64 .; exec chroot . "$@"`, "sh").
		becomes(t, verdict{}, containerdSocket)
}

func testSystemctlUnavailable(t *testing.T, n serviceNode) {
	byHand := verdict{hint: "({run}systemctl status containerd)"}
	// Without D-Bus, only root can reach systemd.
	n.through("setpriv", "--reuid", "nobody").becomes(t, byHand, containerdSocket)

	n.mayHang = true
	n.sh(t, `mkdir -p /root/hung; printf '#!/bin/sh\nexec sleep 1h\n' >/root/hung/systemctl; chmod +x /root/hung/systemctl`)
	n.through("env", "PATH=/root/hung:/bin").becomes(t, byHand, containerdSocket)
	nothingLeftIn(t, n.Node)

	n.sh(t, "mv /root/hung/systemctl /root/hung/journalctl; systemctl mask containerd")
	n.through("env", "PATH=/root/hung:/root/busybox:/bin").withBusybox(t).becomes(t, verdict{"containerd.service", "is masked", "unmask", true}, containerdSocket)
	nothingLeftIn(t, n.Node)
}

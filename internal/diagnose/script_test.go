//go:build linux

package diagnose

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

// These tests run the scripts on processes and files of their own, and need no root.

// TestMain makes the test program a stand-in daemon when it is started as containerd. Its arguments are flags with values.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "containerd" {
		os.Exit(m.Run())
	}
	var held []interface{ Close() error }
	for i := 1; i+1 < len(os.Args); i += 2 {
		switch flag, value := os.Args[i], os.Args[i+1]; flag {
		case "--bind":
			listener, _ := net.Listen("unix", value) // the test finds out if it failed
			held = append(held, listener)
		case "--database":
			file, _ := os.OpenFile(value, os.O_RDWR|os.O_CREATE, 0o600)
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) // another process may have it
			held = append(held, file)
		case "--say":
			fmt.Fprintln(os.Stderr, value)
		}
	}
	fmt.Println("started")
	_, _ = os.Stdin.Read(make([]byte, 1)) // until the test ends
	for _, closer := range held {
		closer.Close()
	}
}

// standIn is a stand-in containerd whose config names its socket.
type standIn struct {
	*exec.Cmd
	dir, socket string
}

func newStandIn(t *testing.T) *standIn {
	dir := testenv.Dir(t)
	s := &standIn{dir: dir, socket: dir + "/" + filepath.Base(dir) + ".sock"}
	program, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(program, dir+"/containerd"))
	testenv.WriteFile(t, dir+"/config.toml", "imports = [\"conf.d/*\"]\n")
	testenv.WriteFile(t, dir+"/conf.d/socket.toml", fmt.Sprintf("[grpc]\naddress = %q\n", s.socket))
	s.Cmd = exec.Command(dir+"/containerd", "--config", dir+"/config.toml")
	log, err := os.Create(dir + "/log")
	must(t, err)
	t.Cleanup(func() { log.Close() })
	s.Stderr = log
	return s
}

func (s *standIn) start(t *testing.T, args ...string) *standIn {
	s.Args = append(s.Args, args...)
	_, err := s.StdinPipe()
	must(t, err)
	stdout, err := s.StdoutPipe()
	must(t, err)
	startUntilCleanup(t, s.Cmd)
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return s
}

func startUntilCleanup(t *testing.T, cmd *exec.Cmd) {
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withoutLimits runs the scripts with no time limit, so that the machine's speed does not matter.
func withoutLimits(t *testing.T, socket, logFile string) string {
	argv := Command([]string{socket}, logFile)
	argv[2] = strings.ReplaceAll(argv[2], "limited 4 ", "limited 600 ")
	stdout, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).Output()
	must(t, err)
	return string(stdout)
}

// says checks that the cause and the hint, joined by "; ", have all of parts.
func (s *standIn) says(t *testing.T, symptom Symptom, parts ...string) Diagnosis {
	t.Helper()
	d := Trouble{Symptom: symptom}.Diagnose(withoutLimits(t, s.socket, ""))
	for _, part := range parts {
		if said := d.Cause + "; " + d.Hint; !strings.Contains(said, part) {
			t.Errorf("%q is not in %q", part, said)
		}
	}
	return d
}

func (s *standIn) name() string { return fmt.Sprintf("containerd (PID %d)", s.Process.Pid) }

func TestTheScriptFindsADaemonByItsConfigAndReadsItsOutput(t *testing.T) {
	s := newStandIn(t).start(t, "--say", "level=warning msg=slow", "--say", "+ x --fail-fast --key=hunter2")
	s.says(t, Missing, s.name()+" is running, but is not listening on this socket; its last log line is: slow; ", "tail -n 100 "+s.dir+"/log")
}

func TestTheScriptFollowsOutputThroughTee(t *testing.T) {
	s := newStandIn(t)
	tee := exec.Command("tee", s.dir+"/teed")
	input, err := tee.StdinPipe()
	must(t, err)
	copied, err := tee.StdoutPipe()
	must(t, err)
	startUntilCleanup(t, tee)
	s.Stderr = input
	s.start(t, "--say", "level=warning msg=slow")
	output := bufio.NewReader(copied)
	_, err = output.ReadString('\n')
	must(t, err)
	// Once tee has passed on a second line, it has written the first to its file too.
	fmt.Fprintln(input, "more")
	_, err = output.ReadString('\n')
	must(t, err)
	s.says(t, Missing, "its last log line is: slow", s.dir+"/teed")
}

func TestTheScriptSeesSocketsAndSignals(t *testing.T) {
	s := newStandIn(t)
	s.start(t, "--bind", s.socket, "--bind", s.dir+"/other")
	must(t, s.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(s.Process.Pid, nil, syscall.WUNTRACED, nil)
	must(t, err)
	s.says(t, Silent, "it is stopped by a signal", fmt.Sprint("kill -CONT ", s.Process.Pid))
	must(t, os.Remove(s.socket))
	s.says(t, Missing, "its socket "+s.socket+" is gone")
	s.socket = s.dir + "/mistyped"
	s.says(t, Missing, s.name()+" listens on "+s.dir+"/other")
}

func TestTheScriptSeesWhoHasLockedTheDatabase(t *testing.T) {
	first := newStandIn(t)
	database := first.dir + "/meta.db"
	first.start(t, "--bind", first.socket, "--database", database)
	second := newStandIn(t).start(t, "--database", database)
	second.says(t, Missing, "the lock on "+database+", which is held by "+first.name()+", a daemon that listens on "+first.socket)

	heir := newStandIn(t)
	inherited, err := os.Open(database)
	must(t, err)
	defer inherited.Close()
	heir.ExtraFiles = []*os.File{inherited}
	if d := heir.start(t).says(t, Missing, heir.name()); strings.Contains(d.Cause, "lock") {
		t.Errorf("a descriptor that it has inherited is taken for its database: %s", d.Cause)
	}

	must(t, os.Remove(database))
	first.says(t, Failing, "its database "+database+" was deleted")
}

func TestTheScriptSeesAChangedConfig(t *testing.T) {
	s := newStandIn(t)
	s.start(t, "--bind", s.socket)
	must(t, os.Chtimes(s.dir+"/config.toml", time.Time{}, time.Now().Add(time.Hour)))
	s.says(t, Explained, "its config "+s.dir+"/config.toml was changed")
}

func TestTheScriptQuotesANamedLog(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/log", "containerd: failed to load TOML\n+ runtimewait --fail-fast 0\n")
	d := Trouble{LogFile: dir + "/log"}.Diagnose(withoutLimits(t, dir+"/absent", dir+"/log"))
	if !strings.HasSuffix(d.Cause, "says: containerd: failed to load TOML") {
		t.Errorf("got %+v", d)
	}
}

// The unit is as on Flatcar, where a variable names the config.
func TestTheScriptAsksSystemd(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/own.toml", "[grpc]\naddress = \"/run/own.sock\"\n")
	const systemd = `
systemctl() { case $* in *" show "*) printf '%s\n' Id=containerd.service LoadState=loaded ActiveState=failed \
	'ExecStart={ path=/bin/containerd ; argv[]=/bin/containerd --config ${CONFIG} ; }' "Environment=A=1 CONFIG=$config" ;; esac; }
journalctl() { printf '%s\n' '[3.0] node systemd[1]: x: Failed with result' '[2.0] node containerd[6]: containerd: bad TOML'; }
config=$1 scope=system
section socket absent /run/own.sock; section systemd /run/user/0 system
describe_units; section uptime 9; journal system containerd.service`
	source := catalogForShell() + commonScript + unitScript + systemd
	stdout, err := exec.CommandContext(t.Context(), "sh", "-c", source, "sh", dir+"/own.toml").Output()
	must(t, err)
	if d := diagnoseFor(string(stdout), Missing); d.Cause != "containerd.service has failed: containerd: bad TOML" {
		t.Errorf("got %+v from %s", d, stdout)
	}
}

func TestAHungCommandIsEndedWithAllThatItStarted(t *testing.T) {
	functions, _, _ := strings.Cut(gatherScript, "\n{\n")
	// The output ends only when every process that has it open has gone.
	const hangs = `
hangs() { echo before; found=$(sleep 3600 | sleep 3600); echo after; }
exec 3>&1
limited 1 hangs; limited 3600 echo next`
	stdout, err := exec.CommandContext(t.Context(), "sh", "-c", commonScript+functions+hangs+"; true", "sh", "", "").Output()
	if err != nil || strings.TrimPrefix(string(stdout), "before\n") != "next\n" {
		t.Errorf("got %q and %v", stdout, err)
	}
}

// The links of a chrooted process have the path from this root, not from its own.
func TestAChrootedDaemonHasNotLostItsFiles(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir+"/meta.db", "")
	const call = `root=$1; report_if_lost lost-database "$1/meta.db" "$1/meta.db"`
	stdout, err := exec.CommandContext(t.Context(), "sh", "-c", commonScript+processScript+call, "sh", dir).Output()
	if err != nil || len(stdout) > 0 {
		t.Errorf("got %q and %v", stdout, err)
	}
}

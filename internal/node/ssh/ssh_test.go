//go:build unix

package ssh

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
)

// oldSSH begins a stand-in for OpenSSH 7.4, which rejects newer options and lists none of them.
const oldSSH = `
for arg; do
	case $arg in
	-oFork* | -oStdinNull* | -oSessionType* | -oRemoteCommand* | -oChannelTimeout* | -oLogVerbose* | *accept-new)
		echo "command-line: line 0: Bad configuration option: $arg" >&2; exit 255 ;;
	-oControlPath=*) control=${arg#*=} ;;
	esac
done
case " $* " in *" -G "*) printf 'controlmaster true\nstricthostkeychecking false\n'; exit ;; esac
`

// withSSH returns a host that is reached through a script in the place of ssh.
func withSSH(t *testing.T, script string) *Shell {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/ssh", []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	host := &Shell{Host: endpoint.Endpoint{Scheme: endpoint.SSH, Host: "host.invalid"}}
	t.Cleanup(host.Logout)
	return host
}

func TestAnOldClientGetsNoOptionThatItLacks(t *testing.T) {
	for version, script := range map[string]string{
		"7.4": oldSSH + `case " $* " in *" -N "*) : >"$control"; exec sleep 600 ;; esac; echo ran`,
		"6.6": `case " $* " in *" -G "*) printf 'unknown option -- G\nusage: ssh [-1246]\n' >&2; exit 255 ;; esac; echo ran`,
	} {
		host := withSSH(t, script)
		if err := host.Login(t.Context()); err != nil {
			t.Errorf("OpenSSH %s did not log in: %v", version, err)
		}
		if output, err := node.Through(host).Run(t.Context(), "true"); err != nil || output.Stdout != "ran\n" {
			t.Errorf("OpenSSH %s gave %+v and %v", version, output, err)
		}
	}
}

func TestAChangedKeyIsRefusedThoughAnOldClientOnlyWarns(t *testing.T) {
	// The padding fills the pipe, so the warning has been read before the socket appears.
	host := withSSH(t, oldSSH+`printf '@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\n%200000s' >&2; : >"$control"; exec sleep 600`)
	if err := host.Login(t.Context()); !fault.Is(err, fault.HostKeyChanged) {
		t.Errorf("got %v", err)
	}
}

func TestNoticesAreNotTakenForTheCause(t *testing.T) {
	const notices = `printf '%s\r\n' "Warning: Permanently added 'host' (ED25519) to the list of known hosts." \
		'** WARNING: connection is not using a post-quantum key exchange algorithm.' '** The server may need to be upgraded.' >&2
		`
	host := withSSH(t, oldSSH+notices+`echo 'me@host: Permission denied (publickey).' >&2; exit 255`)
	if err := host.Login(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "login: me@host: Permission denied (publickey).") {
		t.Errorf("a refused login gave: %v", err)
	}
	host = withSSH(t, oldSSH+notices+`exit 3`)
	if output, err := node.Through(host).Run(t.Context(), "false"); err != nil || output.Stderr != "" {
		t.Errorf("a command that printed nothing gave %+v and %v", output, err)
	}
}

func TestOnlyAMissingSudoIsBlamedOnSudo(t *testing.T) {
	for said, missing := range map[string]bool{
		"env: ‘sudo’: No such file or directory":                   true,
		"env: can't execute 'sudo': No such file or directory":     true,
		"sudo: unable to resolve host node\nsh: docker: not found": false,
	} {
		if got := fault.Has(explain(127, said, true), fault.NoSudo); got != missing {
			t.Errorf("%q is taken for a missing sudo: %t", said, got)
		}
	}
}

func FuzzShellQuote(f *testing.F) {
	for _, arg := range []string{"", "a b", "it's", `\'"`, "$(echo x)", "`echo x`", "-n", "a\nb", "*"} {
		f.Add(arg)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		if strings.Contains(arg, "\x00") || len(arg) > 4096 {
			t.Skip("no argument can hold this")
		}
		shell := exec.Command("sh", "-c", shellQuote([]string{"printf", "%s", arg}))
		shell.Dir = t.TempDir()
		if got, err := shell.Output(); string(got) != arg || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

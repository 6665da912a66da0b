package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/runtimewait/runtimewait/internal/text"
)

// correction is a command line with its likely slips put right.
type correction struct {
	flags *pflag.FlagSet
	// own are runtimewait's arguments, and command is what follows the --.
	own, command []string
	// slips says what was put right.
	slips []string
}

// correct returns a block whose fix is the command line that args probably meant, if they have a likely slip.
func correct(args []string) (b block, found bool) {
	c := &correction{}
	c.flags, _ = newFlagSet()
	c.read(args)
	c.reclaimFlags()
	c.addPreflight()
	if c.slips == nil {
		return block{}, false
	}
	corrected := c.own
	if c.command != nil {
		corrected = slices.Concat(c.own, []string{"--"}, c.command)
	}
	if _, err := parseFlags(corrected); err != nil {
		return block{}, false
	}

	b.cause = text.Sanitize(strings.Join(c.slips, "; "))
	line := "runtimewait " + text.ShellLine(corrected...)
	if !canRepeat(line, corrected) {
		b.fix = "correct that; the command line is not repeated here, since it is long or may hold a secret"
		return b, true
	}
	b.fix = line
	b.fixIsCommand = true
	return b, true
}

// canRepeat reports whether a line can be shown as it is. One that had to be masked or cut would not run.
func canRepeat(line string, words []string) bool {
	for _, word := range words {
		// docker login's -p is a secret that its name does not give away.
		if word == "login" || word != text.RedactAddress(word) {
			return false
		}
	}
	return line == text.Sanitize(line)
}

// read splits args into own and command, and respells the flags.
func (c *correction) read(args []string) {
	for len(args) > 0 {
		arg := args[0]
		name := strings.TrimLeft(arg, dashes)
		isFlag := name != arg
		switch {
		case arg == "--":
			c.command = args[1:]
			return
		case isFlag && name == "" && c.hasArguments(args):
			c.slips = append(c.slips, fmt.Sprintf("%q should be --", arg))
			c.command = args[1:]
			return
		case isFlag && slices.Contains(usualCommands, name) && c.hasArguments(args):
			c.slips = append(c.slips, "a space is missing between -- and "+name)
			c.command = append([]string{name}, args[1:]...)
			return
		case isFlag:
			args = c.takeFlag(args)
		case c.isCommand(args):
			c.slips = append(c.slips, arg+" looks like a command, and a command goes after --")
			c.command = args
			return
		default:
			c.own = append(c.own, arg)
			args = args[1:]
		}
	}
}

// dashes has those that a word processor or a web page makes of "--".
const dashes = "-–—"

// takeFlag moves the flag that args begin with, and its value, to own. It returns the other arguments.
func (c *correction) takeFlag(args []string) (rest []string) {
	spelled, value, hasValue := strings.Cut(args[0], "=")
	flag := c.lookup(spelled)
	if flag == nil {
		flag = nearestFlag(c.flags, spelled)
		if flag == nil { // such as -t5 or -qt, or else nothing that is known
			c.own = append(c.own, args[0])
			return args[1:]
		}
		c.slips = append(c.slips, fmt.Sprintf("%s should be --%s", spelled, flag.Name))
		spelled = "--" + flag.Name
	}
	takesValue := flag.NoOptDefVal == ""
	switch {
	case hasValue:
		c.own = append(c.own, spelled+"="+value)
	case takesValue && len(args) > 1:
		c.own = append(c.own, spelled, args[1])
		return args[2:]
	default:
		c.own = append(c.own, spelled)
	}
	return args[1:]
}

// lookup returns the flag that arg spells exactly, or nil.
func (c *correction) lookup(arg string) *pflag.Flag {
	spelled, _, _ := strings.Cut(arg, "=")
	if name, ok := strings.CutPrefix(spelled, "--"); ok {
		return c.flags.Lookup(name)
	}
	if len(spelled) == len("-t") && spelled[0] == '-' {
		return c.flags.ShorthandLookup(spelled[1:])
	}
	return nil
}

var (
	// usualCommands count as commands even where they are not installed yet.
	usualCommands = []string{"kubeadm", "kubelet", "kubectl", "kind", "crictl", "ctr", "nerdctl", "docker", "podman"}
	// runtimeNames are programs too, but with no arguments of their own they were meant as endpoints.
	runtimeNames = []string{"containerd", "crio", "cri-dockerd", "docker", "dockerd", "podman", "k3s", "k0s"}
)

// hasArguments reports whether the first word is followed by one that is not a flag of runtimewait's.
func (c *correction) hasArguments(args []string) bool {
	return len(args) > 1 && c.lookup(args[1]) == nil
}

// isCommand reports whether args begin with a program, where an endpoint was expected.
func (c *correction) isCommand(args []string) bool {
	switch {
	case len(args) > 1 && args[1] == "--": // the command is still to come
		return false
	case slices.Contains(runtimeNames, args[0]) && !c.hasArguments(args):
		return false
	case slices.Contains(usualCommands, args[0]):
		return true
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() // a socket can have its executable bits set too
}

// unmistakableFlags are those that a command is unlikely to have too, as it may --timeout or --json.
var unmistakableFlags = []string{"preflight", "test-pod", "network-ready", "stable-for", "fail-on-dead-service", "kubeadm-config"}

// reclaimFlags moves runtimewait's flags from the command to own: any before the command's name, and later the unmistakable.
func (c *correction) reclaimFlags() {
	if slices.ContainsFunc(c.command, func(arg string) bool { return filepath.Base(arg) == "runtimewait" }) {
		return // the flags are that one's
	}
	var kept []string
	for args := c.command; len(args) > 0; {
		flag := c.lookup(args[0])
		if flag != nil && (kept == nil || slices.Contains(unmistakableFlags, flag.Name)) {
			c.slips = append(c.slips, "--"+flag.Name+" is runtimewait's flag, and goes before --")
			args = c.takeFlag(args)
			continue
		}
		kept = append(kept, args[0])
		args = args[1:]
	}
	c.command = kept
}

// addPreflight adds --preflight if a setting of the checks is there without it.
func (c *correction) addPreflight() {
	if c.flags.Parse(c.own) != nil || c.flags.Changed("preflight") {
		return
	}
	if i := slices.IndexFunc(checkFlags, c.flags.Changed); i >= 0 {
		c.slips = append(c.slips, "--"+checkFlags[i]+" needs --preflight")
		c.own = append([]string{"--preflight"}, c.own...)
	}
}

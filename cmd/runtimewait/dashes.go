package main

import (
	"os"
	"os/exec"
	"slices"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// withDashes looks for a command where an endpoint was expected. It returns a block whose fix has the forgotten --.
func withDashes(args []string) (b block, found bool) {
	start := commandStart(args)
	if start < 0 {
		return block{}, false
	}
	corrected := slices.Concat(args[:start], []string{"--"}, args[start:])
	if _, err := parseFlags(corrected); err != nil {
		return block{}, false
	}

	b.cause = text.Sanitize(args[start] + " looks like a command, and a command goes after --")
	line := "runtimewait " + text.ShellLine(corrected...)
	if !canRepeat(line, corrected) {
		b.fix = "add the --; the command line is not repeated here, since it is long or may hold a secret"
		return b, true
	}
	b.fix = line
	b.fixIsCommand = true
	return b, true
}

// commandStart returns the index of the first argument that is a command, or -1.
func commandStart(args []string) int {
	if slices.Contains(args, "--") {
		return -1
	}
	for start := 0; start < len(args); start++ {
		flags, _ := newFlagSet()
		flags.SetInterspersed(false)
		if flags.Parse(args[start:]) != nil || flags.NArg() == 0 {
			return -1
		}
		start = len(args) - flags.NArg()
		if isCommand(args[start:]) {
			return start
		}
	}
	return -1
}

// isCommand reports whether words begin with a program.
func isCommand(words []string) bool {
	// A runtime's name with no arguments was meant as an endpoint.
	if len(words) == 1 && (words[0] == "docker" || runtimes.IsDaemon(words[0])) {
		return false
	}
	if discover.IsKnownProgram(words[0]) { // it may not be installed yet
		return true
	}
	path, err := exec.LookPath(words[0])
	if err != nil {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() // a socket can have its executable bits set too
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

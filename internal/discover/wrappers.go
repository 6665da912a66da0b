package discover

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// wrapper is a program that runs the command in its arguments.
type wrapper struct {
	syntax
	// operands is how many of its own come before the command.
	operands int
	// environment, if set, returns the one that the command gets. Such a wrapper also takes NAME=VALUE before the command.
	environment func(Env, flags) Env
}

var wrappers = map[string]wrapper{
	"sudo": {
		syntax: syntax{switches: "A askpass B bell b background E preserve-env H set-home i login k reset-timestamp " +
			"N no-update n non-interactive P preserve-groups S stdin s shell"},
		environment: sudoEnvironment,
	},
	"doas": {syntax: syntax{switches: "n"}, environment: sudoEnvironment},
	"env": {
		syntax:      syntax{switches: "- i ignore-environment v debug block-signal default-signal ignore-signal list-signal-handling"},
		environment: envEnvironment,
	},
	"timeout": {syntax: syntax{switches: "f foreground p preserve-status v verbose"}, operands: 1},
	"nice":    {syntax: syntax{switches: "0 1 2 3 4 5 6 7 8 9"}}, // as in nice -10
	"nohup":   {},
	"time":    {syntax: syntax{switches: "a append h l p portability q quiet v verbose"}},
}

// unwrap returns the command that argv runs in the end, which may be empty, and the environment that it starts in.
func unwrap(argv []string, env Env) ([]string, Env) {
	for len(argv) > 0 {
		w, isWrapper := wrappers[programName(argv[0])]
		if !isWrapper {
			break
		}
		given, operands := w.parse(argv[1:])
		argv = operands[min(w.operands, len(operands)):]
		if w.environment == nil {
			continue
		}

		// sudo takes more flags after a variable.
		var assignments []string
		for len(argv) > 0 && strings.Contains(argv[0], "=") {
			assignments = append(assignments, argv[0])
			var more flags
			more, argv = w.parse(argv[1:])
			given = append(given, more...)
		}
		env = w.environment(env, given)
		for _, assignment := range assignments {
			name, value, _ := strings.Cut(assignment, "=")
			env = env.with(name, value)
		}
	}
	return argv, env
}

func programName(path string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".exe")
}

func envEnvironment(env Env, given flags) Env {
	if given.has("-", "i", "ignore-environment") {
		env = env.emptied()
	}
	for _, name := range given.all("u", "unset") {
		env = env.with(name, "")
	}
	env.dir = cmp.Or(env.path(given.last("C", "chdir")), env.dir)
	return env
}

// sudoEnvironment follows the default policy of sudo and doas. What sudoers or doas.conf keeps besides cannot be seen.
func sudoEnvironment(before Env, given flags) Env {
	keepsAll := given.has("E") || slices.Contains(given.all("preserve-env"), "true")
	env := before
	if !keepsAll {
		env = before.emptied()
	}

	name := "root"
	if given.has("g", "group") { // alone, that changes only the group
		name = "#" + strconv.Itoa(os.Getuid())
	}
	name = cmp.Or(given.last("u", "user"), name)
	lookup := user.Lookup
	if strings.HasPrefix(name, "#") {
		lookup = user.LookupId
	}
	account, err := lookup(strings.TrimPrefix(name, "#"))
	if err != nil {
		return env // sudo will refuse that user
	}
	home := env.Root + account.HomeDir
	if !keepsAll {
		env = env.with("XDG_RUNTIME_DIR", env.Root+"/run/user/"+account.Uid)
	}
	if !keepsAll || given.has("H", "set-home", "i", "login") {
		env = env.with("HOME", home)
	}
	if given.has("i", "login") {
		env.dir = home
	}
	env.dir = cmp.Or(env.path(given.last("D", "chdir")), env.dir)

	for _, list := range given.all("preserve-env") {
		for kept := range strings.SplitSeq(list, ",") {
			env = env.with(kept, before.Getenv(kept))
		}
	}
	return env
}

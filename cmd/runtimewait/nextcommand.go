package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// knownCommands read, from the arguments of the command after --, which runtime it will use.
var knownCommands = map[string]func(ctx context.Context, s *settings, args []string) (needs, error){
	"kubeadm": needsOfKubeadm,
	"docker":  needsOfDocker,
}

// needs is what the next command will use. The zero value leaves the choice to the endpoints and flags.
type needs struct {
	kubeadm  *kubeadm.Config
	docker   *discover.DockerCLI
	warnings []string
}

func (n *needs) warn(format string, args ...any) {
	n.warnings = append(n.warnings, text.Sanitize(fmt.Sprintf(format, args...)))
}

func (n *needs) printWarnings(out *printer) {
	for _, warning := range n.warnings {
		out.line("warning: " + warning)
	}
}

// findNeeds returns an error only for --kubeadm-config. What is wrong with the next command is for that command to report.
func findNeeds(ctx context.Context, s *settings) (needs, error) {
	if sharesStream(s.kubeadmConfig, s.command) {
		return needs{}, fmt.Errorf("%s can be read only once, and the command needs it too; save it to a file", s.kubeadmConfig)
	}
	var found needs
	var err error
	if read := knownCommands[commandName(s.command)]; read != nil {
		found, err = read(ctx, s, s.command[1:])
	}
	if err == nil && found.kubeadm == nil && s.kubeadmConfig != "" {
		err = found.readNamedConfig(ctx, s.kubeadmConfig, "")
	}
	if err != nil || found.kubeadm == nil {
		return found, err
	}
	found.kubeadm.OnlyLocal = s.kubeadmConfig == "" && slices.ContainsFunc(s.endpoints, isLocal)
	return found, nil
}

func isLocal(spelled string) bool {
	e, err := endpoint.Parse(spelled)
	return err == nil && !kubeadm.IsRemote(e)
}

func commandName(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(filepath.Base(argv[0])), ".exe")
}

// foreignFlags parses another program's arguments, of which only some flags are declared.
// The word after an undeclared flag is taken for its value, so switches has to name every flag that takes none.
func foreignFlags(switches ...string) *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range switches {
		f.Bool(name, false, "")
	}
	f.ParseErrorsAllowlist.UnknownFlags = true
	f.SetOutput(io.Discard)
	return f
}

// phasesWithARuntime are the phases of kubeadm init and join that dial the runtime or need a kubelet that does.
var phasesWithARuntime = []string{"preflight", kubeadm.KubeletStart, "wait-control-plane", "kubelet-wait-bootstrap"}

// kubeadmSwitches are the flags of kubeadm init and join that take no value. Only older versions have the second line's.
var kubeadmSwitches = []string{
	"dry-run", "upload-certs", "skip-certificate-key-print", "skip-token-print", "control-plane", "discovery-token-unsafe-skip-ca-verification",
	"add-dir-header", "alsologtostderr", "logtostderr", "one-output", "skip-headers", "skip-log-headers",
}

func needsOfKubeadm(ctx context.Context, s *settings, args []string) (needs, error) {
	f := foreignFlags(kubeadmSwitches...)
	file := f.String("config", "", "")
	socket := f.String("cri-socket", "", "")
	patches := f.String("patches", "", "")
	skipped := f.StringSlice("skip-phases", nil, "")
	ignored := f.StringSlice("ignore-preflight-errors", nil, "")
	rootfs := f.String("rootfs", "", "")
	f.StringP("v", "v", "", "")
	// Under --rootfs, every path means another file.
	if f.Parse(args) != nil || *rootfs != "" {
		return needs{}, nil
	}
	action := kubeadm.Action(f.Arg(0))
	isOnePhase := f.Arg(1) == "phase"
	if action != kubeadm.Init && action != kubeadm.Join || isOnePhase && !slices.Contains(phasesWithARuntime, f.Arg(2)) {
		return needs{}, nil
	}

	var n needs
	if err := n.readKubeadmConfig(ctx, s.kubeadmConfig, *file, action); err != nil {
		return needs{}, err
	}
	n.takeCRISocket(*socket)
	dryRun, _ := f.GetBool("dry-run") // it is one of kubeadmSwitches
	// A socket that the user has named, or a check that they have asked for, shows that they want the runtime anyway.
	if dialsNoRuntime(dryRun, *skipped, *ignored) && n.kubeadm.Socket == nil && !s.preflight && s.kubeadmConfig == "" {
		return needs{}, nil
	}
	if *patches != "" {
		n.kubeadm.PatchesDir = *patches
	}
	if n.kubeadm.PatchesDir != "" {
		n.kubeadm.PatchesDir, _ = filepath.Abs(n.kubeadm.PatchesDir) // kubeadm inherits our working directory
	}
	if isOnePhase {
		// The preflight phase comes before kubelet-start, and the other two after it.
		n.kubeadm.KeepsKubeletFiles = f.Arg(2) != "preflight" && f.Arg(2) != kubeadm.KubeletStart
	} else if len(*skipped) > 0 {
		n.kubeadm.KeepsKubeletFiles = slices.Contains(*skipped, kubeadm.KubeletStart)
	}
	return n, nil
}

// dialsNoRuntime reports whether kubeadm neither checks for a runtime nor starts a kubelet.
func dialsNoRuntime(dryRun bool, skippedPhases, ignoredErrors []string) bool {
	ignoresAll := slices.ContainsFunc(ignoredErrors, func(check string) bool { return strings.EqualFold(check, "all") })
	checks := !slices.Contains(skippedPhases, "preflight") && !ignoresAll
	skipsKubelet := slices.Contains(skippedPhases, kubeadm.KubeletStart) && slices.Contains(skippedPhases, "wait-control-plane")
	return !checks && (dryRun || skipsKubelet)
}

func needsOfDocker(_ context.Context, s *settings, args []string) (needs, error) { //nolint:unparam // knownCommands fixes the signature
	api := s.chosenAPI()
	if s.endpointsGiven || api != "" && api != runtimes.Docker || s.testPod || s.networkReady {
		return needs{}, nil
	}
	cli := &discover.DockerCLI{}
	f := foreignFlags()
	f.SetInterspersed(false) // what follows the subcommand is its own
	f.StringVar(&cli.ConfigDir, "config", "", "")
	f.StringVarP(&cli.Context, "context", "c", "", "")
	f.StringArrayVarP(&cli.Hosts, "host", "H", nil, "")
	f.StringVar(&cli.CA, "tlscacert", "", "")
	f.StringVar(&cli.Cert, "tlscert", "", "")
	f.StringVar(&cli.Key, "tlskey", "", "")
	tls := f.Bool("tls", false, "")
	verify := f.Bool("tlsverify", false, "")
	version := f.BoolP("version", "v", false, "")
	f.BoolP("debug", "D", false, "")
	f.StringP("log-level", "l", "", "")
	if f.Parse(args) != nil || *version || !dialsADaemon(f.Args()) || choosesItsOwnDaemon(s.command[0]) {
		return needs{}, nil
	}
	if f.Changed("tls") {
		cli.TLS = tls
	}
	if f.Changed("tlsverify") {
		cli.TLSVerify = verify
	}
	if _, err := cli.Daemon(""); err != nil {
		var n needs
		n.warn("cannot tell which daemon docker will use: %v", err)
		return n, nil
	}
	return needs{docker: cli}, nil
}

// dockerWithoutADaemon has the starts of the docker commands that work with none.
var dockerWithoutADaemon = []string{
	"help", "completion", "context", "login", "logout", "manifest", "trust", "desktop", "init", "scout",
	"compose version", "compose config", "buildx version", "buildx imagetools", "buildx ls",
}

func dialsADaemon(words []string) bool {
	if len(words) == 0 || asksForHelp(words) {
		return false
	}
	if words[0] == "compose" {
		f := foreignFlags("all-resources", "compatibility", "dry-run", "no-ansi", "verbose")
		f.SetInterspersed(false)
		f.StringP("file", "f", "", "")
		f.StringP("project-name", "p", "", "")
		// With only flags, such as --version, compose prints something and ends.
		if f.Parse(words[1:]) != nil || f.NArg() == 0 {
			return false
		}
		words = append([]string{"compose"}, f.Args()...)
	}
	line := strings.Join(words, " ") + " "
	return !slices.ContainsFunc(dockerWithoutADaemon, func(start string) bool { return strings.HasPrefix(line, start+" ") })
}

// asksForHelp looks for --help, except after the first operand of a command that passes its arguments on to a container.
func asksForHelp(words []string) bool {
	runs := slices.IndexFunc(words, func(word string) bool { return word == "run" || word == "exec" || word == "create" })
	if runs < 0 {
		return slices.Contains(words, "--help") || slices.Contains(words, "-h")
	}
	for i, word := range words {
		if word == "--help" {
			return true
		}
		if i > runs && !strings.HasPrefix(word, "-") {
			break
		}
	}
	return false
}

// scriptChoosesDaemon matches a wrapper that runs another engine, or gives docker a daemon by a variable or a flag.
var scriptChoosesDaemon = text.Pattern(`podman|nerdctl|(?m:^\s*|\b(?:export|env) +)DOCKER_(?:HOST|CONTEXT)=|docker\S* +(?:-H|--host|--context)`)

// choosesItsOwnDaemon reports whether the docker command is a link to Podman or nerdctl, or a script that picks its daemon.
func choosesItsOwnDaemon(command string) bool {
	path, err := exec.LookPath(command)
	if err != nil {
		return false // it may be installed during the wait
	}
	target, _ := filepath.EvalSymlinks(path) // LookPath has just followed it
	if text.ContainsAny(filepath.Base(target), "podman", "nerdctl") {
		return true
	}
	const scriptLimit = 4096
	head, _ := readHead(path, scriptLimit) // what was read is enough
	return bytes.HasPrefix(head, []byte("#!")) && scriptChoosesDaemon().Match(head)
}

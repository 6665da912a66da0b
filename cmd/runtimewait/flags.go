package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/runtimewait/runtimewait/preflight"
)

// settings is the command line.
type settings struct {
	endpoints, command []string
	kubeadmConfig      string
	// next is filled in after parsing, since it takes reading files.
	next nextCommand

	timeout, stableFor             time.Duration
	failFast                       failFast
	api                            string
	networkReady, testPod          bool
	once, watch                    bool
	failOnDeadService, noDiagnosis bool
	logFile                        string
	tlsCA, tlsCert, tlsKey         string

	preflight bool
	checks    preflight.Config
	skip      []string

	json, quiet, verbose, version, help bool
}

func newFlagSet() (*pflag.FlagSet, *settings) {
	s := &settings{timeout: time.Minute}
	f := pflag.NewFlagSet("runtimewait", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.VarP((*duration)(&s.timeout), "timeout", "t", "give up after `DURATION`; 30 is seconds, 0 is never")
	f.StringVar(&s.api, "api", "", "probe this `API`: cri, containerd or docker (default detected)")
	f.StringVar(&s.kubeadmConfig, "kubeadm-config", "", "take the socket and the kubelet's settings from kubeadm's config `FILE`; implies --api cri")
	f.BoolVar(&s.networkReady, "network-ready", false, "also need CRI's NetworkReady")
	f.BoolVar(&s.testPod, "test-pod", false, "also run a pod with a container, and remove it; implies --api cri")
	f.Var((*duration)(&s.stableFor), "stable-for", "need ready for `DURATION` without a break")
	f.Var(&s.failFast, "fail-fast", "give up when a permanent fault has held for `DURATION`, or off (default at the timeout)")
	f.BoolVar(&s.failOnDeadService, "fail-on-dead-service", false, "count a failed, masked or crash-looping systemd unit as a permanent fault")
	f.StringVar(&s.logFile, "log-file", "", "the daemon's output goes to `FILE` on the node; quote why it exited")
	f.BoolVar(&s.noDiagnosis, "no-diagnosis", false, "start no process to find out why a runtime is not ready")
	f.BoolVar(&s.once, "once", false, "probe once and do not wait")
	f.BoolVar(&s.watch, "watch", false, "print every change of state, with no timeout unless one is given")
	f.StringVar(&s.tlsCA, "tlscacert", "", "trust the CA in `FILE`")
	f.StringVar(&s.tlsCert, "tlscert", "", "present the certificate in `FILE`")
	f.StringVar(&s.tlsKey, "tlskey", "", "with the key in `FILE`")
	f.BoolVar(&s.preflight, "preflight", false, "once ready, look for known misconfigurations; this only reads")
	f.StringVar(&s.checks.CgroupDriver, "cgroup-driver", "", "the kubelet's `DRIVER`: systemd or cgroupfs (default from its files)")
	f.StringVar(&s.checks.KubeletVersion, "kubelet-version", "", "the kubelet's `VERSION`, such as 1.34")
	f.StringArrayVar(&s.checks.SharedMounts, "shared-mount", nil, "`PATH` must be on a shared mount; repeatable")
	f.StringArrayVar(&s.checks.SlaveMounts, "slave-mount", nil, "`PATH` must be on a shared or slave mount; repeatable")
	f.StringSliceVar(&s.skip, "skip", nil, "leave out `CHECK`: cgroup-driver, mount-propagation, cni, cri-version, cgroup-leak, responsive, oci-runtime, kubelet-support or inotify")
	f.BoolVar(&s.json, "json", false, "print the result as JSON on stdout")
	f.BoolVarP(&s.quiet, "quiet", "q", false, "print errors only")
	f.BoolVarP(&s.verbose, "verbose", "v", false, "print every change in full, and every preflight check")
	f.BoolVar(&s.version, "version", false, "print the version")
	f.BoolVarP(&s.help, "help", "h", false, "print this help")
	return f, s
}

// parseFlags sets json even when it fails, since a script that asked for JSON expects it.
func parseFlags(args []string) (*settings, error) {
	f, s := newFlagSet()
	if err := f.Parse(args); err != nil {
		if dash := slices.Index(args, "--"); dash >= 0 {
			args = args[:dash]
		}
		s.json = s.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		return s, err
	}
	s.endpoints = f.Args()
	if dash := f.ArgsLenAtDash(); dash >= 0 {
		s.endpoints = f.Args()[:dash]
		s.command = append([]string{}, f.Args()[dash:]...)
	}
	if len(s.endpoints) == 0 {
		s.endpoints = []string{"auto"}
	}
	for _, name := range s.skip {
		s.checks.Skip = append(s.checks.Skip, preflight.Check(strings.TrimSpace(name)))
	}
	if s.watch && !f.Changed("timeout") {
		s.timeout = 0
	}
	if s.help || s.version {
		return s, nil
	}
	return s, s.validate(f)
}

// checkFlags are the settings of the preflight checks.
var checkFlags = []string{"cgroup-driver", "kubelet-version", "shared-mount", "slave-mount", "skip"}

func (s *settings) validate(f *pflag.FlagSet) error {
	for _, name := range checkFlags {
		if f.Changed(name) && !s.preflight {
			return fmt.Errorf("--%s needs --preflight", name)
		}
	}
	// An unset variable must not turn a requirement off.
	for _, name := range []string{"api", "kubeadm-config", "log-file", "tlscacert", "tlscert", "tlskey", "cgroup-driver", "kubelet-version"} {
		if f.Changed(name) && strings.TrimSpace(f.Lookup(name).Value.String()) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	switch {
	case s.command != nil && len(s.command) == 0:
		return errors.New("a command must follow --")
	case s.command != nil && s.json:
		return errors.New("--json and a command both need stdout; use one of them")
	case s.quiet && s.verbose:
		return errors.New("--quiet and --verbose exclude one another")
	case s.watch && (s.once || s.preflight || s.command != nil):
		return errors.New("--watch does not end when the runtime is ready, so it excludes --once, --preflight and a command")
	case s.once && s.stableFor > 0:
		return errors.New("--once cannot show that a runtime is stable; use it or --stable-for")
	}
	return s.checks.Validate()
}

package diagnose

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

var (
	//go:embed common.sh
	commonScript string
	//go:embed gather.sh
	gatherScript string
	//go:embed unit.sh
	unitScript string
	//go:embed process.sh
	processScript string
)

// Command returns the command that gathers the evidence on sockets: one named socket, or the well-known ones in order.
// logFile, if not "", is where the daemon's output goes.
//
// It only reads, ends within about 9 seconds even if both /proc and systemd hang, and prints at most 1 MiB.
// Its output can hold secrets, and is only for [Trouble.Diagnose].
func Command(sockets []string, logFile string) []string {
	var names []string
	for _, d := range runtimes.All {
		names = append(names, d.ProcessNames()...)
	}
	source := catalogForShell() + commonScript + processScript + unitScript + gatherScript
	return node.Script(node.ServiceScript, source, slices.Concat([]string{joinDistinct(names, "|"), logFile}, sockets)...)
}

// catalogForShell returns what the scripts need of the catalog, as variables and the function default_configs.
func catalogForShell() string {
	var units, programs, logs, pidFiles, dependencies, configCases []string
	for _, d := range runtimes.All {
		units = append(append(units, d.Services...), d.SocketUnit)
		programs = append(programs, d.Process, d.InitScript)
		logs = append(logs, d.LogFiles...)
		for _, file := range d.PIDFiles {
			pidFiles = append(pidFiles, file.Path)
		}
		if d.DependsOn != "" {
			dependencies = append(dependencies, runtimes.Named(d.DependsOn).DefaultSocket(""))
		}
		if len(d.Configs) > 0 {
			names := slices.Concat(d.Services, d.ProcessNames())
			configCases = append(configCases, fmt.Sprintf("%s) configs='%s' ;;", strings.Join(names, "|"), strings.Join(d.Configs, " ")))
		}
	}
	variable := func(name string, values []string) string { return name + "='" + joinDistinct(values, " ") + "'\n" }
	return variable("catalog_units", units) +
		variable("catalog_programs", programs) +
		variable("catalog_logs", logs) +
		variable("catalog_pid_files", pidFiles) +
		variable("catalog_dependencies", dependencies) +
		"default_configs() { case $1 in\n" + joinDistinct(configCases, "\n") + "\n*) configs='' ;; esac; }\n"
}

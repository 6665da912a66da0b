package diagnose

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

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
// It only reads, ends within about 7 seconds even if both /proc and systemd hang, and prints at most 1 MiB.
// Its output can hold secrets, and is only for [Trouble.Diagnose].
func Command(sockets []string, logFile string) []string {
	gather, process := scripts()
	return node.Script(node.ServiceScript, gather, slices.Concat([]string{process, logFile}, sockets)...)
}

var scripts = sync.OnceValues(func() (gather, process string) {
	common := catalogForShell() + commonScript
	return withoutComments(common + unitScript + gatherScript), withoutComments(common + processScript)
})

// withoutComments shortens a script, which travels as an argument and shows in process lists.
func withoutComments(script string) string {
	var kept strings.Builder
	for line := range strings.Lines(script) {
		line = strings.TrimLeft(line, "\t")
		if !strings.HasPrefix(line, "#") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// catalogForShell returns what the scripts need of the catalog, as variables and the function default_configs.
func catalogForShell() string {
	var units, processes, programs, logs, pidFiles, dependencies, configCases []string
	for _, d := range runtimes.All {
		units = append(append(units, d.Services...), d.SocketUnit)
		programs = append(programs, d.Process, d.InitScript)
		logs = append(logs, d.LogFiles...)
		processes = append(processes, d.ProcessNames()...)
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
	return variable("catalog_units", " ", units) +
		variable("catalog_processes", "|", processes) +
		variable("catalog_programs", " ", programs) +
		variable("catalog_logs", " ", logs) +
		variable("catalog_pid_files", " ", pidFiles) +
		variable("catalog_dependencies", " ", dependencies) +
		"default_configs() { case $1 in\n" + strings.Join(configCases, "\n") + "\n*) configs='' ;; esac; }\n"
}

func variable(name, separator string, values []string) string {
	var distinct []string
	for _, value := range values {
		if value != "" && !slices.Contains(distinct, value) {
			distinct = append(distinct, value)
		}
	}
	return name + "='" + strings.Join(distinct, separator) + "'\n"
}

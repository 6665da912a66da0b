package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runtimewait/runtimewait/test/lab"
)

// firstCPU returns one on which this process may run.
func firstCPU(b *testing.B) string {
	var allowed unix.CPUSet
	lab.Must(b, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	return strconv.Itoa(cpu)
}

// BenchmarkOverloadedCore pins the command and seven busy loops to one CPU.
func BenchmarkOverloadedCore(b *testing.B) {
	f := startFleet(b, 2000)
	pinned := []string{"taskset", "--cpu-list", firstCPU(b)}
	for range 7 {
		loop := lab.NewDaemon(b, "a busy loop")
		loop.Argv = slices.Concat(pinned, []string{"sh", "-c", "while :; do :; done"})
		loop.Launch()
	}
	heading("2000 ready sockets, an eighth of a core, a deadline of 20 s", "Ready", "Returned after")
	for _, program := range commandBuilds("--quiet", "--json", "--timeout", "20s") {
		argv := slices.Concat(pinned, program.argv, f.sockets)
		began := time.Now()
		output, _ := exec.Command(argv[0], argv[1:]...).Output() // the JSON says how it ended
		took := time.Since(began)

		var result struct{ Runtimes []struct{ Ready bool } }
		lab.Must(b, json.Unmarshal(output, &result))
		ready := 0
		for _, runtime := range result.Runtimes {
			if runtime.Ready {
				ready++
			}
		}
		fmt.Printf("| %s | %d | %.1f s |\n", program.name, ready, took.Seconds())
	}
}

// BenchmarkOverloadedDeadline measures how late a wait for very many missing sockets returns.
func BenchmarkOverloadedDeadline(b *testing.B) {
	const deadline, timedOut = 3 * time.Second, 124
	sockets := socketsIn(lab.Dir(b), 10_000)
	programs := commandBuilds("--quiet", "--timeout", deadline.String())
	overruns := make([]samples, len(programs))
	for range *rounds {
		for i, program := range programs {
			began := time.Now()
			output, code := lab.Try(slices.Concat(program.argv, sockets)...)
			overruns[i] = append(overruns[i], time.Since(began)-deadline)
			if code != timedOut {
				b.Fatalf("%s exited with %d: %.500s", program.name, code, output)
			}
		}
	}
	heading("10000 missing sockets, exit after the deadline of 3 s", "Runs", "Median", "Worst")
	for i, program := range programs {
		fmt.Printf("| %s | %d | %.0f ms | %.0f ms |\n", program.name, *rounds, overruns[i].percentile(50), overruns[i].percentile(100))
	}
}

// BenchmarkOverloadedNode runs a program that makes 100 Watch calls on a node whose containerd unit has failed.
func BenchmarkOverloadedNode(b *testing.B) {
	node := bootedNode(b, lab.StartEngine(b))
	lab.Run(b, "docker", "cp", lab.Shared()+"/bin/watchers", node.Name+":/usr/local/bin")
	node.Put("/etc/systemd/system/containerd.service.d/once.conf", "[Service]\nRestart=no\n", 0)
	node.Sh(`systemctl daemon-reload; systemctl stop containerd
		echo 'not = TOML' >>/etc/containerd/config.toml; systemctl start containerd || true`)

	nodeInit := lab.Run(b, "docker", "inspect", "--format", "{{.State.Pid}}", node.Name)
	processes := func() int {
		pids, err := filepath.Glob("/proc/" + nodeInit + "/root/proc/[0-9]*")
		lab.Must(b, err)
		return len(pids)
	}
	withoutHelpers := processes() + 1 // the one is watchers itself

	argv := node.Exec("watchers", "-calls", "100", "-period", "15s", "-cause", "failed to load TOML")
	var informed []byte
	ended := make(chan error, 1)
	go func() {
		var err error
		informed, err = exec.CommandContext(b.Context(), argv[0], argv[1:]...).Output()
		ended <- err
	}()
	most := withoutHelpers
	for len(ended) == 0 {
		most = max(most, processes())
		time.Sleep(2 * time.Millisecond)
	}
	lab.Must(b, <-ended)
	heading("100 `Watch` calls on one failed unit, for 15 s", "Count")
	fmt.Printf("| most helper processes at once | %d |\n", most-withoutHelpers)
	fmt.Printf("| calls that learned the cause | %s |\n", strings.TrimSpace(string(informed)))
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// processorTimeSoFar adds up the threads of a running process and of its children, such as ssh.
func processorTimeSoFar(b *testing.B, pid int) (total time.Duration) {
	children, _ := lab.Try("pgrep", "--parent", fmt.Sprint(pid))
	for _, process := range append(strings.Fields(children), fmt.Sprint(pid)) {
		threads, _ := filepath.Glob("/proc/" + process + "/task/*/schedstat")
		for _, thread := range threads {
			var running time.Duration
			data, err := os.ReadFile(thread)
			lab.Must(b, err)
			_, err = fmt.Sscan(string(data), &running)
			lab.Must(b, err)
			total += running
		}
	}
	return total
}

func BenchmarkWatchCost(b *testing.B) {
	const start, period = 2 * time.Second, 30 * time.Second
	sshd := lab.StartSSHD(b)
	engine := lab.StartEngine(b)
	node := bootedNode(b, engine)
	containerd := lab.Containerd(b, lab.Containerd2, "").Start()
	rows := []struct {
		name, endpoint string
		cmd            *exec.Cmd
		used           time.Duration
	}{
		{name: "containerd 2.4", endpoint: containerd.Endpoint()},
		{name: "dockerd 20.10", endpoint: engine.Endpoint()},
		{name: "`container://`", endpoint: node.Endpoint()},
		{name: "`ssh://`, with its ssh processes", endpoint: "ssh://alias" + containerd.Socket},
	}
	execs := countExecs(b, node)
	for i, row := range rows {
		rows[i].cmd = exec.CommandContext(b.Context(), "runtimewait", "--watch", row.endpoint)
		lab.Must(b, rows[i].cmd.Start())
	}
	time.Sleep(start)
	for i, row := range rows {
		rows[i].used = -processorTimeSoFar(b, row.cmd.Process.Pid)
	}
	time.Sleep(period)
	for i, row := range rows {
		rows[i].used += processorTimeSoFar(b, row.cmd.Process.Pid)
	}
	notes := []string{"", "", fmt.Sprint(execs()), fmt.Sprint(sshd.Logins())}

	heading("The command, watching 30 s", "Of a core", "Execs or logins")
	for i, row := range rows {
		lab.Must(b, row.cmd.Process.Signal(syscall.SIGTERM))
		_ = row.cmd.Wait() // the signal makes it an error
		fmt.Printf("| %s | %.2f%% | %s |\n", row.name, 100*row.used.Seconds()/period.Seconds(), notes[i])
	}
	const runs = 10
	var used time.Duration
	for range runs {
		cmd := exec.Command("crictl", containerd.Crictl("ps")[1:]...)
		lab.Must(b, cmd.Run())
		used += processorTime(cmd)
	}
	fmt.Printf("| `crictl ps` once a second | %.2f%% | |\n", 100*used.Seconds()/runs)
}

func watchUntilDown(ctx context.Context, endpoint string) error {
	for status := range readiness.Watch(ctx, endpoint) {
		if !status.Ready {
			return nil
		}
	}
	return ctx.Err()
}

func checkFails(ctx context.Context, endpoint string) error {
	if _, err := readiness.Check(ctx, endpoint); err == nil {
		return errors.New("it is still ready")
	}
	return nil
}

func BenchmarkWatchKilledDaemon(b *testing.B) {
	d := lab.Containerd(b, lab.Containerd2, "")
	contenders := []*contender{{name: "`Watch`", wait: watchUntilDown, ours: true}, {name: "`Check` every 500 ms", wait: every500ms(checkFails)}}
	race("Lag behind a killed containerd 2.4", 2**starts/5, contenders, func(wait waitFunc) time.Duration {
		ended := begin(b, wait, d.Start().Endpoint())
		time.Sleep(between(50*time.Millisecond, 550*time.Millisecond))
		killed := time.Now()
		d.Stop(syscall.SIGKILL)
		return ended().Sub(killed)
	})
}

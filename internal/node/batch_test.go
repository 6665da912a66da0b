//go:build unix

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// localShell is a node that runs the scripts with this machine's sh, and counts them.
func localShell(commands *int) Remote {
	return WithExec(func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		*commands++
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return cmd.Run()
	})
}

func TestTheFilesScriptReadsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	contents := map[string]string{
		"empty": "", "lines": "a\n\n", "no newline": "a", `it's $(a) "b"*`: "odd", "binary": "\x00\xff\r\n",
		"small": strings.Repeat("s", smallFile-1), "large": strings.Repeat("l", 3*smallFile), "huge": strings.Repeat("h", maxFile+100),
	}
	for i := range 20 {
		contents[fmt.Sprint("many", i)] = fmt.Sprint(i)
	}
	errs := []error{os.Symlink("lines", dir+"/link"), os.Symlink("absent", dir+"/dangling"), syscall.Mkfifo(dir+"/fifo", 0o600)}
	for name, content := range contents {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	contents["link"] = contents["lines"]

	var commands int
	var wrong []string // in the last call, which has seen the true files
	localShell(&commands).ReadFiles(t.Context(), dir+"/x.sock", func(files Files, pid int) {
		wrong = nil
		expect := func(ok bool, format string, args ...any) {
			if !ok {
				wrong = append(wrong, fmt.Sprintf(format, args...))
			}
		}
		root := dir[1:]
		for name, want := range contents {
			got, err := fs.ReadFile(files, root+"/"+name)
			expect(err == nil && string(got) == want[:min(len(want), maxFile)], "%s has %d bytes, and gave %d and %v", name, len(want), len(got), err)
		}
		for _, name := range []string{"absent", "dangling", "absent/below"} {
			_, err := fs.ReadFile(files, root+"/"+name)
			expect(errors.Is(err, fs.ErrNotExist), "%s gave %v, want it to be missing", name, err)
		}
		target, err := fs.ReadLink(files, root+"/dangling")
		expect(target == "absent", "the link's target is %q, %v", target, err)
		info, err := fs.Stat(files, root+"/link")
		expect(err == nil && info.Mode() == 0o600 && info.Size() == 3, "the linked file is %v, %v", info, err)
		entries, err := fs.ReadDir(files, root)
		expect(len(entries) == len(contents)+2, "the directory has %d entries, %v", len(entries), err)
		fifo, _ := fs.ReadFile(files, root+"/fifo") // opening it would never end
		expect(len(fifo) == 0, "the FIFO gave %q", fifo)
		expect(pid == 0, "process %d serves a socket that does not exist", pid)
	})
	if wrong != nil {
		t.Error(strings.Join(wrong, "\n"))
	}
	if commands != 3 {
		t.Errorf("it took %d commands, want one for all and one for each large file", commands)
	}
}

func TestAReadThatNeverEndsCostsOnlyThatFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := WithExec(func(ctx context.Context, argv []string, stdout, _ io.Writer) error {
			boundary := argv[4]
			fmt.Fprintf(stdout, "Welcome\n%s\n", boundary)
			for request := range slices.Chunk(argv[6:], 2) {
				if fmt.Fprint(stdout, "file\ncontent"); request[1] == "/stuck" {
					<-ctx.Done()
					return ctx.Err()
				}
				fmt.Fprintf(stdout, "\n%s\n", boundary)
			}
			return nil
		})
		got, began := map[string]error{}, time.Now()
		node.ReadFiles(t.Context(), "/x.sock", func(files Files, _ int) {
			for _, name := range []string{"before", "stuck", "after"} {
				_, got[name] = fs.ReadFile(files, name)
			}
		})
		if got["before"] != nil || got["after"] != nil || !errors.Is(got["stuck"], errReadTimedOut) || time.Since(began) != batchTimeout {
			t.Errorf("want only the stuck file to fail after %s, got %v after %s", batchTimeout, got, time.Since(began))
		}
	})
}

func TestFilesThatEachNameAnotherAreFollowedOnlyToTheLimit(t *testing.T) {
	dir := t.TempDir()
	for i := range 2 * maxBatches {
		if err := os.WriteFile(fmt.Sprint(dir, "/", i), fmt.Append(nil, i+1), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var commands int
	var err error
	localShell(&commands).ReadFiles(t.Context(), dir+"/x.sock", func(files Files, _ int) {
		err = nil
		for next := []byte("0"); err == nil; {
			next, err = fs.ReadFile(files, dir[1:]+"/"+string(next))
		}
	})
	if commands != maxBatches || !strings.Contains(err.Error(), "more than the limit") {
		t.Errorf("got %v after %d commands, want the limit of %d", err, commands, maxBatches)
	}
}

func TestAFileThatCouldNotBeFetchedIsNotTakenForMissing(t *testing.T) {
	node := WithExec(func(context.Context, []string, io.Writer, io.Writer) error { return errors.New("the node is down") })
	var err error
	node.ReadFiles(t.Context(), "/x.sock", func(files Files, _ int) { _, err = fs.ReadFile(files, "etc/hostname") })
	if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "the node is down") {
		t.Errorf("got %v, want the node's failure", err)
	}
}

func TestWithExecKeepsBothStreamsAndTheExitCode(t *testing.T) {
	got, err := localShell(new(int)).Run(t.Context(), "sh", "-c", "echo out; echo err >&2; exit 7")
	if want := (Output{Stdout: "out\n", Stderr: "err\n", Code: 7}); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestFilesOnANodeThatIsOutOfReachAreNotAbsent(t *testing.T) {
	engineGone := Remote(func(context.Context, ...string) (Output, error) {
		return Output{}, fmt.Errorf("cannot reach the engine: %w", &fs.PathError{Op: "stat", Path: "/run/docker.sock", Err: fs.ErrNotExist})
	})
	var err error
	engineGone.ReadFiles(t.Context(), "/x.sock", func(files Files, _ int) { _, err = fs.Stat(files, "etc/cni/net.d") })
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("want an error that does not say that the file is absent, got: %v", err)
	}
}

func TestThisMachinesFilesDoNotStandInForADaemonOutOfSight(t *testing.T) {
	outOfReach := false
	Local{}.ReadFiles(t.Context(), t.TempDir()+"/x.sock", func(files Files, _ int) { outOfReach = files == nil })
	if !outOfReach {
		t.Error("files were offered, though no process here serves the socket")
	}
}

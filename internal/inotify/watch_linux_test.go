package inotify

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follow returns a watch on path, and a function that arms it, makes a change and waits for the notice.
func follow(t *testing.T, path string) (*Watch, func(what string, change func() error)) {
	spare, err := fsnotify.NewWatcher()
	if err != nil {
		t.Skipf("there is no inotify instance to be had: %v", err)
	}
	spare.Close()
	notices := make(chan struct{}, 1000)
	w := New(path, func() { notices <- struct{}{} })
	t.Cleanup(w.Stop)
	return w, func(what string, change func() error) {
		t.Helper()
		for len(notices) > 0 {
			<-notices
		}
		w.Arm()
		must(t, change())
		select {
		case <-notices:
		case <-time.After(time.Minute):
			t.Fatalf("no notice came for %s", what)
		}
	}
}

func TestEachStepTowardsAPathGivesANotice(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	_, notices := follow(t, dir+"/x.sock")
	notices("the new directory", func() error { return os.Mkdir(dir, 0o755) })
	notices("the new file", func() error { return os.WriteFile(dir+"/x.sock", nil, 0o600) })
	notices("the renamed directory", func() error { return os.Rename(dir, dir+".old") })
}

func TestALinksTargetIsWatched(t *testing.T) {
	link, target := t.TempDir()+"/link", t.TempDir()+"/x.sock"
	must(t, os.Symlink(target, link))
	_, notices := follow(t, link)
	notices("the link's target", func() error { return os.WriteFile(target, nil, 0o600) })
}

func TestADirectoryIsWatchedUntilItsLastWatchStops(t *testing.T) {
	dir := t.TempDir()
	first, _ := follow(t, dir+"/a")
	second, notices := follow(t, dir+"/b")
	first.Arm()
	notices("a neighbor of a stopped watch", func() error {
		first.Stop()
		return os.WriteFile(dir+"/b", nil, 0o600)
	})
	second.Stop()
	shared.routes.Lock()
	defer shared.routes.Unlock()
	if len(shared.watches) > 0 {
		t.Errorf("these are still watched: %v", shared.watches)
	}
}

package checks

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

// filteredFS answers with the error of filter, if there is one, in place of the file.
type filteredFS struct {
	files  strictFS
	filter func(op, name string) error
}

func filtered(node Evidence, filter func(op, name string) error) Evidence {
	f := filteredFS{node.Files.(strictFS), filter}
	return Evidence{Files: f, Programs: f}
}

func (f filteredFS) Open(name string) (fs.File, error) {
	if err := f.filter("open", name); err != nil {
		return nil, err
	}
	return f.files.Open(name)
}

func (f filteredFS) Stat(name string) (fs.FileInfo, error) {
	if err := f.filter("stat", name); err != nil {
		return nil, err
	}
	return fs.Stat(f.files, name)
}

func (f filteredFS) Version(program string) (string, error) {
	if err := f.filter("version", program); err != nil {
		return "", err
	}
	return f.files.Version(program)
}

func (f filteredFS) CountInotifyInstances(most int) (int, error) {
	if err := f.filter("inotify", ""); err != nil {
		return 0, err
	}
	return f.files.CountInotifyInstances(most)
}

func (f filteredFS) ReadLink(name string) (string, error) {
	if err := f.filter("lstat", name); err != nil {
		return "", err
	}
	return fs.ReadLink(f.files, name)
}

// Lstat answers "a directory" for a file that is not fetched yet, so that the rest of a path is requested too.
func (f filteredFS) Lstat(name string) (fs.FileInfo, error) {
	if err := f.filter("lstat", name); isAbsent(err) {
		return fstest.MapFS{}.Stat(".")
	} else if err != nil {
		return nil, err
	}
	return fs.Lstat(f.files, name)
}

// A remote node's files are fetched by running the checks again until they request nothing new. Each batch is one command.
func TestAKubeadmNodeNeedsThreeBatchesOfFiles(t *testing.T) {
	node := nodeWith(t, onCgroupV1(kubeadmNode(files{
		"/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\n",
		localDropIn:              "[Service]\nEnvironmentFile=-/etc/default/kubelet\n",
		flagsEnv:                 "KUBELET_KUBEADM_ARGS=--v=2",
		"/etc/default/kubelet":   "KUBELET_EXTRA_ARGS=",
		"/etc/cni/net.d/10.conf": `{"name": "pods", "type": "ptp"}`,
	})))
	config := Config{SharedMounts: []string{"/var/lib/kubelet"}}
	fetched := map[string]bool{}
	for batches := 0; ; batches++ {
		var mu sync.Mutex
		requested := map[string]bool{}
		report := run(config, onSystemd, filtered(node, func(op, name string) error {
			if fetched[op+" "+name] {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			requested[op+" "+name] = true
			return fs.ErrNotExist
		}))
		if len(requested) == 0 {
			if want := run(config, onSystemd, node); !slices.Equal(report, want) {
				t.Errorf("in batches: %+v\nat once: %+v", report, want)
			}
			return
		}
		if batches == 3 {
			t.Fatalf("a fourth batch is needed for %q", slices.Sorted(maps.Keys(requested)))
		}
		maps.Copy(fetched, requested)
	}
}

func TestAFailedReadLeavesTheOtherChecksAlone(t *testing.T) {
	config, node := Config{KubeletVersion: "1.34"}, nodeWith(t, kubeadmNode(nil))
	for prefix, affected := range map[string]string{
		"proc/7/mountinfo": MountPropagation, "etc/cni": CNI, "proc/slabinfo": CgroupLeak, "var/lib/kubelet": CgroupDriver,
		"proc/7/environ": OCIRuntime, runcFile[1:]: OCIRuntime, cgroupV2Marker[1:]: KubeletSupport,
	} {
		report := run(config, onSystemd, filtered(node, func(_, name string) error {
			if strings.HasPrefix(name, prefix) {
				return context.DeadlineExceeded
			}
			return nil
		}))
		for _, f := range report {
			if want := map[bool]Result{true: Unknown, false: Pass}[f.Check == affected]; f.Result != want {
				t.Errorf("with /%s unreadable, want %s, got %+v", prefix, want, f)
			}
		}
	}
}

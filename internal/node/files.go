package node

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

var (
	//go:embed file.sh
	fileScript string
	//go:embed server.sh
	serverScript string
)

// maxFile is one byte more than preflight accepts, so that it can tell a file that is too large.
const maxFile = 4<<20 + 1

// ServerPID returns the node's process that listens on socket, or 0 if that cannot be told.
func ServerPID(ctx context.Context, run Run, socket string) int {
	answer, _, _ := ask(ctx, run, script(serverScript, socket))
	pid, _ := strconv.Atoi(answer)
	return pid
}

// ask returns a script's report, and what follows it.
func ask(ctx context.Context, run Run, argv []string) (answer, rest string, err error) {
	output, err := run(ctx, argv...)
	if err != nil {
		return "", "", err
	}
	_, report, found := strings.Cut(output.Stdout, marker)
	if !found || output.Code != 0 {
		return "", "", errors.New("the node's shell failed: " + text.LastLines(output.Stderr, 1))
	}
	answer, rest, _ = strings.Cut(report, "\n")
	return answer, rest, nil
}

// Files returns the node's root folder. Each look at it is one command. Its folders' entries have names only.
func Files(ctx context.Context, run Run) fs.ReadLinkFS {
	return files(func(op, name string) (*file, error) {
		if !fs.ValidPath(name) {
			return nil, fs.ErrInvalid
		}
		kind, content, err := ask(ctx, run, script(socketsScript+fileScript, op, path.Join("/", name), strconv.Itoa(maxFile)))
		mode, known := map[string]fs.FileMode{"file": 0, "folder": fs.ModeDir, "link": fs.ModeSymlink}[kind]
		switch {
		case err != nil:
			return nil, err
		case kind == "missing":
			return nil, fs.ErrNotExist
		case !known:
			return nil, fs.ErrPermission
		}
		return &file{Reader: strings.NewReader(content), name: path.Base(name), mode: mode, content: content}, nil
	})
}

type files func(op, name string) (*file, error)

func (f files) look(op, name string) (*file, error) {
	found, err := f(op, name)
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return found, nil
}

func (f files) Open(name string) (fs.File, error) {
	found, err := f.look("read", name)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (f files) Stat(name string) (fs.FileInfo, error)  { return f.info("stat", name) }
func (f files) Lstat(name string) (fs.FileInfo, error) { return f.info("lstat", name) }

func (f files) info(op, name string) (fs.FileInfo, error) {
	found, err := f.look(op, name)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (f files) ReadLink(name string) (string, error) {
	found, err := f.look("lstat", name)
	if err != nil {
		return "", err
	}
	if found.mode != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return strings.TrimSuffix(found.content, "\n"), nil
}

func (f files) ReadDir(name string) ([]fs.DirEntry, error) {
	found, err := f.look("read", name)
	if err != nil {
		return nil, err
	}
	if !found.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	var entries []fs.DirEntry
	for _, line := range slices.Sorted(strings.Lines(found.content)) {
		entries = append(entries, fs.FileInfoToDirEntry(&file{name: strings.TrimSuffix(line, "\n")}))
	}
	return entries, nil
}

// file is both an fs.File and its fs.FileInfo.
type file struct {
	io.Reader
	name    string
	mode    fs.FileMode
	content string
}

func (f *file) Stat() (fs.FileInfo, error) { return f, nil }
func (f *file) Close() error               { return nil }
func (f *file) Name() string               { return f.name }
func (f *file) Size() int64                { return int64(len(f.content)) }
func (f *file) Mode() fs.FileMode          { return f.mode }
func (f *file) ModTime() time.Time         { return time.Time{} }
func (f *file) IsDir() bool                { return f.mode.IsDir() }
func (f *file) Sys() any                   { return nil }

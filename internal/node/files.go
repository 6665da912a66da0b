package node

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// maxFile is one byte more than preflight accepts, so that it can tell a file that is too large.
const maxFile = 4<<20 + 1

// operation is a way to look at a path, as files.sh spells it.
type operation string

const (
	opLstat  operation = "lstat"
	opStat   operation = "stat"
	opRead   operation = "read"
	opServer operation = "server" // finds the process that listens on a socket
)

var errReadTimedOut = errors.New("reading it did not finish in time")

// files is a node's root directory, given a way to look at an absolute path. A directory's entries have names only.
type files func(op operation, name string) (*file, error)

func (f files) look(op operation, name string) (*openFile, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: string(op), Path: name, Err: fs.ErrInvalid}
	}
	found, err := f(op, path.Join("/", name))
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if err != nil {
		return nil, &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	return &openFile{Reader: strings.NewReader(found.content), name: path.Base(name), file: *found}, nil
}

func (f files) Open(name string) (fs.File, error) {
	found, err := f.look(opRead, name)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (f files) Stat(name string) (fs.FileInfo, error)  { return f.info(opStat, name) }
func (f files) Lstat(name string) (fs.FileInfo, error) { return f.info(opLstat, name) }

func (f files) info(op operation, name string) (fs.FileInfo, error) {
	found, err := f.look(op, name)
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (f files) ReadLink(name string) (string, error) {
	found, err := f.look(opLstat, name)
	if err != nil {
		return "", err
	}
	if found.file.mode&fs.ModeSymlink == 0 {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return strings.TrimSuffix(found.file.content, "\n"), nil
}

func (f files) ReadDir(name string) ([]fs.DirEntry, error) {
	found, err := f.look(opRead, name)
	if err != nil {
		return nil, err
	}
	if !found.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	var entries []fs.DirEntry
	for _, line := range slices.Sorted(strings.Lines(found.file.content)) {
		entries = append(entries, fs.FileInfoToDirEntry(&openFile{name: strings.TrimSuffix(line, "\n")}))
	}
	return entries, nil
}

// file is what is at a path. Its content is a link's target, or a directory's names with one on each line.
type file struct {
	mode    fs.FileMode
	size    int64
	content string
}

// openFile is both an fs.File and its fs.FileInfo.
type openFile struct {
	io.Reader
	name string
	file file
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f *openFile) Close() error               { return nil }
func (f *openFile) Name() string               { return f.name }
func (f *openFile) Size() int64                { return f.file.size }
func (f *openFile) Mode() fs.FileMode          { return f.file.mode }
func (f *openFile) ModTime() time.Time         { return time.Time{} }
func (f *openFile) IsDir() bool                { return f.file.mode.IsDir() }
func (f *openFile) Sys() any                   { return nil }

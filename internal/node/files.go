package node

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxFile is one byte more than preflight accepts, so that it can tell a file that is too large.
const maxFile = 4<<20 + 1

// operation is a question to a node, as files.sh spells it.
type operation string

const (
	opLstat  operation = "lstat"
	opStat   operation = "stat"
	opRead   operation = "read"
	opServer operation = "server" // finds the process that listens on a socket
	// These two answer with a file whose content is the result.
	opVersion operation = "version" // runs a program with --version
	opInotify operation = "inotify" // opens up to a given number of inotify instances
)

var errReadTimedOut = errors.New("reading it did not finish in time")

// Files is a node's root directory and its programs, made out of a function that answers one question.
type Files func(op operation, name string) (*file, error)

// Version returns what a program prints for --version.
func (f Files) Version(program string) (string, error) {
	printed, err := f(opVersion, program)
	if err != nil {
		return "", err
	}
	return printed.content, nil
}

// CountInotifyInstances returns how many root can open, up to most.
func (f Files) CountInotifyInstances(most int) (int, error) {
	printed, err := f(opInotify, strconv.Itoa(most))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(printed.content)
}

func (f Files) ask(op operation, name string) (openFile, error) {
	if !fs.ValidPath(name) {
		return openFile{}, &fs.PathError{Op: string(op), Path: name, Err: fs.ErrInvalid}
	}
	found, err := f(op, path.Join("/", name))
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if err != nil {
		return openFile{}, &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	return openFile{Reader: strings.NewReader(found.content), name: path.Base(name), file: *found}, nil
}

// Open reads the whole file at once.
func (f Files) Open(name string) (fs.File, error) { return f.ask(opRead, name) }

// Stat follows a symlink.
func (f Files) Stat(name string) (fs.FileInfo, error) { return f.ask(opStat, name) }

// Lstat does not follow a symlink.
func (f Files) Lstat(name string) (fs.FileInfo, error) { return f.ask(opLstat, name) }

// ReadLink returns a symlink's target.
func (f Files) ReadLink(name string) (string, error) {
	found, err := f.ask(opLstat, name)
	if err != nil {
		return "", err
	}
	if found.file.mode&fs.ModeSymlink == 0 {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return strings.TrimSuffix(found.file.content, "\n"), nil
}

// ReadDir implements [fs.ReadDirFS].
// ReadDir returns entries that have names only.
func (f Files) ReadDir(name string) ([]fs.DirEntry, error) {
	found, err := f.ask(opRead, name)
	if err != nil {
		return nil, err
	}
	if !found.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrInvalid}
	}
	var entries []fs.DirEntry
	for _, line := range slices.Sorted(strings.Lines(found.file.content)) {
		entries = append(entries, fs.FileInfoToDirEntry(openFile{name: strings.TrimSuffix(line, "\n")}))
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

func (f openFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f openFile) Close() error               { return nil }
func (f openFile) Name() string               { return f.name }
func (f openFile) Size() int64                { return f.file.size }
func (f openFile) Mode() fs.FileMode          { return f.file.mode }
func (f openFile) ModTime() time.Time         { return time.Time{} }
func (f openFile) IsDir() bool                { return f.file.mode.IsDir() }
func (f openFile) Sys() any                   { return nil }

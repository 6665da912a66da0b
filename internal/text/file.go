package text

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size limit of a config or certificate file.
const MaxFile = 1 << 20

// ReadFile reads a text file as an editor saved it: a byte order mark is dropped and UTF-16 is decoded.
func ReadFile(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// ReadBytes reads a regular file of at most [MaxFile] bytes.
func ReadBytes(path string) ([]byte, error) {
	// Opening a FIFO would block, so look first.
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) { // as with HOME=/dev/null
		err = &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return nil, err
	}
	if path == os.DevNull {
		return nil, nil
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxFile>>20)
	}
	return data, nil
}

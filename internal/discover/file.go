package discover

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/runtimewait/runtimewait/internal/text"
)

// isStream reports whether reading a file may use it up, as with a pipe or a terminal.
func isStream(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.Mode().IsRegular()
}

// ReadHead reads at most limit bytes of a file, which may be a stream.
func ReadHead(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isStream(name) {
		return io.ReadAll(io.LimitReader(file, limit))
	}
	// Outside Linux, /dev/stdin shares its offset with kubeadm's stdin. A section reader leaves the offset alone.
	return io.ReadAll(io.NewSectionReader(file, 0, limit))
}

// readJSON decodes one of Docker's files as the docker CLI does: a byte order mark or a comment is an error,
// and what was decoded before an error is kept. Its errors quote nothing, since config.json holds passwords.
func readJSON[T any](path string) (T, error) {
	var value T
	data, err := text.ReadBytes(path)
	if err != nil {
		return value, err
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:max(offset-1, 0)], []byte("\n")) }
	var syntax *json.SyntaxError
	var wrongType *json.UnmarshalTypeError
	switch err = json.NewDecoder(bytes.NewReader(data)).Decode(&value); {
	case err == nil, errors.Is(err, io.EOF):
		return value, nil
	case errors.As(err, &syntax):
		return value, fmt.Errorf("%s: line %d: not valid JSON", path, lineAt(syntax.Offset))
	case errors.As(err, &wrongType):
		return value, fmt.Errorf("%s: line %d: a value has the wrong type", path, lineAt(wrongType.Offset))
	}
	return value, fmt.Errorf("%s: the JSON is incomplete", path)
}

package discover

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/runtimewait/runtimewait/internal/text"
)

// readJSON decodes a config file. Its errors quote nothing, since config.json holds passwords.
func readJSON[T any](path string) (T, error) {
	var value T
	data, err := text.ReadFile(path)
	if err != nil {
		return value, err
	}
	blankComments(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return value, nil
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:max(offset-1, 0)], []byte("\n")) }
	var syntax *json.SyntaxError
	var wrongType *json.UnmarshalTypeError
	switch err = json.Unmarshal(data, &value); {
	case errors.As(err, &syntax):
		err = fmt.Errorf("%s: line %d: not valid JSON", path, lineAt(syntax.Offset))
	case errors.As(err, &wrongType):
		err = fmt.Errorf("%s: line %d: a value has the wrong type", path, lineAt(wrongType.Offset))
	}
	return value, err
}

// blankComments overwrites //, # and /* */ comments with spaces, which keeps the line numbers.
func blankComments(data []byte) {
	for i, inString := 0, false; i < len(data); i++ {
		var end []byte
		switch rest := data[i:]; {
		case inString && rest[0] == '\\':
			i++
		case rest[0] == '"':
			inString = !inString
		case inString:
		case rest[0] == '#', bytes.HasPrefix(rest, []byte("//")):
			end = []byte("\n")
		case bytes.HasPrefix(rest, []byte("/*")):
			end = []byte("*/")
		}
		if end == nil {
			continue
		}
		_, after, _ := bytes.Cut(data[i+1:], end)
		stop := len(data) - len(after)
		for ; i < stop; i++ {
			if data[i] != '\n' {
				data[i] = ' '
			}
		}
		i--
	}
}

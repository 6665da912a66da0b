package checks

import (
	"errors"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// parseUnit returns a unit file's settings, with continued lines joined.
func parseUnit(content string) ([]*unit.UnitOption, error) {
	content = withUnixLines(strings.TrimPrefix(content, "\ufeff"))
	options, err := unit.DeserializeOptions(strings.NewReader(dropIgnoredLines(content)))
	if err != nil {
		return nil, errors.New("not a valid unit file, or a line is longer than 2,048 bytes") // the parser's error can quote the file
	}
	for _, option := range options {
		option.Value = strings.TrimSpace(strings.ReplaceAll(option.Value, "\\\n", " "))
	}
	return options, nil
}

// dropIgnoredLines removes the lines that systemd skips but go-systemd does not: a comment
// inside a continued line, and a line that is neither a section header nor a setting.
func dropIgnoredLines(content string) string {
	var kept strings.Builder
	continued := false
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		if isComment(trimmed) || !continued && !strings.HasPrefix(trimmed, "[") && !strings.Contains(line, "=") {
			continue
		}
		kept.WriteString(line)
		continued = strings.HasSuffix(line, "\\\n")
	}
	return kept.String()
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

func withUnixLines(s string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s) }

// splitWords splits a setting or a variable into words as systemd does: "#" starts no comment,
// and an open quote runs to the end.
func splitWords(s string) []string {
	var words []string
	var current strings.Builder
	var quote rune
	inWord, escaped := false, false
	for _, r := range s {
		switch {
		case escaped:
			current.WriteRune(r)
			escaped = false
		case r == '\\':
			escaped = true
			inWord = true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			current.WriteRune(r)
		case r == '"' || r == '\'':
			quote = r
			inWord = true
		case !strings.ContainsRune(" \t\r\n", r):
			current.WriteRune(r)
			inWord = true
		case inWord:
			words = append(words, current.String())
			inWord = false
			current.Reset()
		}
	}
	if inWord {
		words = append(words, current.String())
	}
	return words
}

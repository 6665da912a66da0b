// Package text makes text from servers, commands and config files safe to use. It has the one redactor of secrets.
package text

import (
	"slices"
	"strings"
	"unicode"
)

// MaxLength is the most bytes of one outside text that reach a message.
const MaxLength = 1024

// terminalSequences matches colour, cursor and title sequences, whose tails would be left as litter.
var terminalSequences = Pattern(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))`)

// Printable returns s as one line of valid UTF-8, with its secrets masked and nothing that a terminal would act on.
// Text must come here before it is cut or quoted, since half a secret is not recognized.
func Printable(s string) string { return redact(WithoutControls(s)) }

// WithoutControls is [Printable] for a line that is still to be parsed. It keeps secrets, so the result must not be shown.
func WithoutControls(s string) string {
	if strings.Contains(s, "\x1b") {
		s = terminalSequences().ReplaceAllString(s, "")
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsGraphic(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return -1
	}, s))
}

// Sanitize is [Printable] for a text of any length: it is cut at [MaxLength].
func Sanitize(s string) string {
	const mostRead = 4 * MaxLength
	if len(s) > mostRead {
		s = RedactHead(WithoutControls(s[:mostRead]))
	}
	s = Printable(s)
	if len(s) > MaxLength {
		return strings.ToValidUTF8(s[:MaxLength-len("...")], "") + "..."
	}
	return s
}

// LastLines returns the last n lines of s that are not blank, as one line.
// Where they do not fit, the earlier ones are left out.
func LastLines(s string, n int) string {
	const separator = " | "
	// A key is the one secret that spans lines.
	if strings.Contains(s, "PRIVATE KEY-----") {
		s = maskAll(s, findGroups(privateKey(), s))
	}
	var kept []string
	for size := 0; s != "" && len(kept) < n; {
		start := strings.LastIndexByte(s, '\n')
		line := Sanitize(s[start+1:])
		s = s[:max(start, 0)]
		if size > 0 && size+len(line) > MaxLength {
			break
		}
		if line != "" {
			kept = append([]string{line}, kept...)
			size += len(line) + len(separator)
		}
	}
	return strings.Join(kept, separator)
}

// Suffix returns ": " and detail, or "" if there is no detail, so that a message does not trail off.
func Suffix(detail string) string {
	if detail == "" {
		return ""
	}
	return ": " + detail
}

// ContainsAny reports whether s has one of the phrases.
func ContainsAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(s, phrase) })
}

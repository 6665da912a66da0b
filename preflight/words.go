package preflight

import (
	"strings"
	"unicode"
)

// assignment is one KEY=VALUE of an environment file, with the value's quotes still on.
type assignment struct {
	key, value string
	line       int
}

// assignments joins the lines that a backslash or an open quote continues, and drops comment lines.
func assignments(content string) []assignment {
	var found []assignment
	lines := strings.Split(content, "\n")
	for i := 0; i < len(lines); i++ {
		key, first, isAssignment := strings.Cut(strings.TrimSpace(lines[i]), "=")
		if !isAssignment || isComment(key) {
			continue
		}
		a := assignment{key: strings.TrimSpace(strings.TrimPrefix(key, "export ")), line: i + 1}
		first = strings.TrimSpace(first)
		openQuote := ""
		if _, closed := splitWords(first); !closed && strings.ContainsAny(first[:1], `"'`) {
			openQuote = first[:1]
		}
		parts := []string{strings.TrimSuffix(first, `\`)}
		for continued := strings.HasSuffix(first, `\`); (continued || openQuote != "") && i+1 < len(lines); {
			i++
			line := strings.TrimSpace(lines[i])
			if isComment(line) {
				continue
			}
			if strings.Count(line, openQuote)%2 == 1 {
				openQuote = ""
			}
			parts, continued = append(parts, strings.TrimSuffix(line, `\`)), strings.HasSuffix(line, `\`)
		}
		a.value = strings.Join(parts, " ")
		found = append(found, a)
	}
	return found
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

// splitWords splits as a shell does, up to a comment, and reports whether every quote was closed.
func splitWords(s string) (words []string, closed bool) {
	var current strings.Builder
	var quote rune
	inWord, escaped := false, false
	for _, r := range s + " " {
		switch {
		case escaped:
			current.WriteRune(r)
			escaped = false
		case r == '\\' && quote != '\'':
			escaped, inWord = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			current.WriteRune(r)
		case r == '"' || r == '\'':
			quote, inWord = r, true
		case r == '#' && !inWord:
			return words, true
		case !unicode.IsSpace(r):
			current.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, current.String()), false
			current.Reset()
		}
	}
	if inWord {
		words = append(words, strings.TrimSpace(current.String()))
	}
	return words, quote == 0
}

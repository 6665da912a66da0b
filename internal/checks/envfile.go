package checks

import "strings"

const (
	lineEnds   = "\r\n"
	whitespace = " \t" + lineEnds
)

// parseEnvFile reads an EnvironmentFile as systemd does, which is not as a shell does: a comment
// must have its own line, and "export X" or a byte order mark becomes part of the variable's name.
func parseEnvFile(content string) map[string]string {
	variables := map[string]string{}
	for {
		rest := strings.TrimLeft(content, whitespace)
		if rest == "" {
			return variables
		}
		line := rest
		if end := strings.IndexAny(rest, lineEnds); end >= 0 {
			line = rest[:end]
		}
		name, _, isAssignment := strings.Cut(line, "=")
		if !isAssignment || isComment(line) {
			content = rest[len(line):]
			continue
		}
		value, afterValue := cutEnvValue(rest[len(name)+1:])
		variables[strings.TrimSpace(name)] = value
		content = afterValue
	}
}

// cutEnvValue returns the value at the start of s, and the text after it. Quotes may span lines,
// and are special only until the first unquoted character.
func cutEnvValue(s string) (value, rest string) {
	var out []byte
	var quote byte
	unquoted := false
	length := 0 // of out without its trailing, unquoted whitespace
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(s):
			i++
			unquoted = quote == 0
			if s[i] == '\n' || unquoted && s[i] == '\r' {
				break
			}
			if quote == '"' && !strings.ContainsRune("\"\\`$", rune(s[i])) {
				out = append(out, c)
			}
			out = append(out, s[i])
		case quote != 0:
			out = append(out, c)
		case c == '\n' || c == '\r':
			return string(out[:length]), s[i:]
		case c == ' ' || c == '\t':
			if unquoted {
				out = append(out, c)
			}
			continue
		case !unquoted && (c == '"' || c == '\''):
			quote = c
		default:
			out = append(out, c)
			unquoted = true
		}
		length = len(out)
	}
	return string(out[:length]), ""
}

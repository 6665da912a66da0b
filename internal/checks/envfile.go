package checks

import (
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// The parts of a value in an environment file. Quotes may span lines, an open one runs to the end,
// and they are special only until the first unquoted character.
const (
	quotedPart   = `[ \t]*(?:"(?:\\.|[^"\\])*"?|'[^']*'?)`
	unquotedRest = `(?:\\.|[^\n\\])*`
)

var envAssignment = text.Pattern(`(?ms)^[ \t]*([^#;=\s][^=\n]*)=((?:` + quotedPart + `)*)(` + unquotedRest + `)`)

// parseEnvFile reads an EnvironmentFile as systemd does, which is not as a shell does: a comment
// must have its own line, and "export X" or a byte order mark becomes part of the variable's name.
// Backslashes are simpler here: in quotes they always escape, and outside quotes they are left for the split into words.
func parseEnvFile(content string) map[string]string {
	variables := map[string]string{}
	for _, match := range envAssignment().FindAllStringSubmatch(withUnixLines(content), -1) {
		name := strings.TrimSpace(match[1])
		quoted := strings.ReplaceAll(match[2], "\\\n", "")
		rest := strings.ReplaceAll(match[3], "\\\n", "")
		variables[name] = strings.Join(splitWords(quoted), "") + strings.TrimSpace(rest)
	}
	return variables
}

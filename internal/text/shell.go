package text

import "strings"

var plainShellWord = Pattern(`^[\w@%+=:,./-]+$`)

// ShellLine joins words into a command line for a person to paste into a POSIX shell. It quotes only where it must.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainShellWord().MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

package diagnose

import (
	"regexp"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// maxLine is the most bytes of a log line that reach a message.
const maxLine = 400

const (
	secretName  = `(?:passw(?:or)?d|passphrase|pwd|token|secret|\bauth|[_.-]auth|credential|(?:api|access|private)[_-]?key)[\w.-]*`
	secretValue = `(?:(?:bearer|basic) +)?(?:\\*"(?:[^"\\]|\\.)*"?|'[^']*'?|\[[^\]]*\]?|\S+)`
)

// rewrites apply in order.
var rewrites = []struct {
	pattern func() *regexp.Regexp
	with    string
}{
	// Credentials. A password may itself hold "@", "/" or "?", and a proxy may be given with no scheme.
	{text.Pattern(`://\S*@`), "://xxxxx@"},
	{text.Pattern(`(^|[\s"'=])[^\s"'=:/]+:[^\s/]\S*@`), "${1}xxxxx@"},
	{text.Pattern(`(/[^\s?"]*\?)[^\s"]+`), "${1}xxxxx"},
	{text.Pattern(`(?i)(` + secretName + `\\*["']? *[:=] *)` + secretValue), "${1}xxxxx"},
	{text.Pattern(`(?i)(\s--?[\w-]*(?:password|token|secret) +)` + secretValue), "${1}xxxxx"},
	{text.Pattern(`(?i)\b(bearer +)\S+`), "${1}xxxxx"},
	{text.Pattern(`\bK10[0-9a-f]+::\S+|\beyJ[\w-]+\.[\w.-]+`), "xxxxx"}, // a k3s token, a JWT

	// Parts that change while the state does not. A controller would rewrite its condition for each.
	{text.Pattern(`(?:time=)?["\[]?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[-+]\d\d:?\d\d)?(?: UTC)?(?: m=\S+)?["\]]? ?`), ""},
	{text.Pattern(`\b\d\d:\d\d:\d\d(?:\.\d+)? ?`), ""},
	{text.Pattern(`(?i)\b((?:pid|process|goroutine|attempt)[ =:]+)\d+`), "${1}N"},
	{text.Pattern(`(\w\[|/proc/)\d+(\]:|/)`), "${1}N${2}"},
	{text.Pattern(`:\d+->`), "->"},
	{text.Pattern(`\b0x[0-9a-f]{6,}\b`), "0xN"},
	{text.Pattern(`\b(?:\d+[hm])*\d+\.\d+(?:[nµm]?s)\b`), "Ns"},
}

// quote makes a log line fit for a message. It redacts before it cuts, since half a secret is not recognized.
func quote(line string) string {
	line = text.Printable(line)
	for _, r := range rewrites {
		line = r.pattern().ReplaceAllString(line, r.with)
	}
	if len(line) > maxLine {
		// A Go error has its subject first and its cause last.
		const half = (maxLine - len(" ... ")) / 2
		line = strings.ToValidUTF8(line[:half]+" ... "+line[len(line)-half:], "")
	}
	return strings.TrimSpace(line)
}

package diagnose

import (
	"regexp"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// maxLine is the most bytes of a log line that reach a message.
const maxLine = 400

// rewrites drop the parts of a line that change while the state does not, since a controller would
// rewrite its condition for each. They apply in order.
var rewrites = []struct {
	pattern func() *regexp.Regexp
	with    string
}{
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

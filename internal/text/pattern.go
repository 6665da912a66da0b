package text

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression once, on first use, so that it costs nothing at start-up.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

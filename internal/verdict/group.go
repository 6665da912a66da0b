package verdict

import (
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Group is the endpoints that have one cause.
type Group struct {
	// Verdict is the first endpoint's, and stands for them all.
	Verdict
	Endpoints []string
	// Varies says that the others' texts differ from the first's in a name or a counter.
	Varies bool
}

// ByCause groups the verdicts that differ only in each endpoint's own names and counters. It keeps their order.
func ByCause(verdicts []Verdict) []*Group {
	var groups []*Group
	byCause := map[string]*Group{}
	// The regular expression is the slow part, and most texts are the same by the time that it is needed.
	causes := map[string]string{}
	for _, v := range verdicts {
		words := string(v.Reason) + "\n" + withoutOwnNames(v.Message+"\n"+v.Hint, v.Endpoint)
		cause, known := causes[words]
		if !known {
			cause = particulars().ReplaceAllString(words, "*")
			causes[words] = cause
		}
		group := byCause[cause]
		if group == nil {
			group = &Group{Verdict: v}
			byCause[cause] = group
			groups = append(groups, group)
		}
		group.Endpoints = append(group.Endpoints, v.Endpoint)
		if v.Message != group.Message || v.Hint != group.Hint {
			group.Varies = true
		}
	}
	return groups
}

// particulars matches what differs between nodes with one fault: an IP address, an ID, a process, a restart count,
// a time and a duration. Other numbers, such as a version or an exit code, can tell two causes apart.
var particulars = text.Pattern(`\b\d+(?:\.\d+){3}\b|\[[0-9a-f:]+\]|\b[0-9a-f]{12,}\b|\b(?i:pid|process|restart count) \d+|` +
	`\b\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d(?:\.\d+)?|\b\d[\d.hm]*[mµ]?s\b`)

// withoutOwnNames masks the endpoint's path, its directories, and its host, port and user.
func withoutOwnNames(s, name string) string {
	e, err := endpoint.Parse(name)
	if err != nil {
		return s
	}
	if e.Path != "" {
		s = strings.ReplaceAll(s, e.Path, "*")
	}
	if strings.Contains(e.Host, ":") { // an IPv6 address is several words
		s = strings.ReplaceAll(s, e.Host, "*")
	}
	var masked strings.Builder
	for s != "" {
		length := strings.IndexAny(s, " \n:;,@\"'()[]")
		if length < 0 {
			length = len(s)
		}
		word := s[:max(length, 1)] // a separator is a word of its own
		s = s[len(word):]
		if word == e.Host || word == e.Port || word == e.User || strings.HasPrefix(e.Path, word+"/") {
			word = "*"
		}
		masked.WriteString(word)
	}
	return masked.String()
}

package text

import "strings"

// userName matches the user before a password, which may be an email address or DOMAIN\user.
const userName = `[\pL\d_.%+~$@#!&|\\-]`

var (
	urlWithUser     = Pattern(`(\w*)://(` + userName + `*)(:?)`)
	userWithoutURL  = Pattern(`(?:^|[\s"'=(\[,])([\pL_]` + userName + `*):`)
	startsWithPort  = Pattern(`^\d{1,5}(?:$|[\s/?"'\\,;:)\]])`)
	startsWithHost  = Pattern(`^@[\pL\d_\[(/$-]`)
	startsWithHash  = Pattern(`^@sha\d{3}:`)
	startsWithUnit  = Pattern(`^@[\w.\\-]*\.(?:service|socket|slice|scope|target|mount|timer)(?:$|[^\w.:-]|[.:](?:$|\s))`)
	endsInProxyName = Pattern(`(?i)proxy["']?[=:] ?["']?(?:\w+://)?$`)
	// unusualUser matches DOMAIN/user in a URL, and that or a number in a proxy's setting. Elsewhere they are paths and times.
	unusualUser = Pattern(`://(` + userName + `+/` + userName + `+):|(?i:proxy)["']?[=:] ?["']?(\d` + userName + `*|` + userName + `+/` + userName + `+):`)
)

// maxUserinfo is the most bytes of a user and password that are looked through for the "@" that ends them.
const maxUserinfo = 4 * MaxLength

// findUserinfo finds the user and password in URLs, in DSNs, and in proxies and images that have no scheme.
// People do not escape passwords, so one may hold any character, and reaches to the last "@" that can end it.
func findUserinfo(line string) []span {
	return append(findUserinfoInURLs(line), findLikelyUserinfo(line)...)
}

func findUserinfoInURLs(line string) []span {
	var secrets []span
	for _, match := range urlWithUser().FindAllStringSubmatchIndex(line, -1) {
		isSSH := strings.EqualFold(line[match[2]:match[3]], "ssh")
		user := span{match[4], match[5]}
		hasColon := match[7] > match[6]
		rest := afterUser(line, match[1])

		// A user with no password is a token, except for ssh.
		if at := strings.LastIndexByte(line[user.start:user.end], '@'); at > 0 && !isSSH && !startsWithHash().MatchString(line[user.start+at:]) {
			secrets = append(secrets, span{user.start, user.start + at})
		}
		length := -1
		switch {
		case !hasColon:
		case isErrorAboutHost(line[user.start:user.end], rest):
		case !startsWithPort().MatchString(rest):
			length = passwordLength(rest)
		case !isSSH:
			// This is most likely a host and a port, so an "@" in a later word has nothing to do with it.
			length = lastHostMark(firstWord(rest))
		}
		if length >= 0 {
			secrets = append(secrets, span{user.start, match[1] + length})
		}
	}
	return secrets
}

// isErrorAboutHost tells "https://mirror.example: Forbidden, ask me@corp" from a user and a password.
func isErrorAboutHost(host, afterColon string) bool {
	words, hasSpace := strings.CutPrefix(afterColon, " ")
	return hasSpace && strings.Contains(host, ".") && !strings.Contains(firstWord(words), "@")
}

// findLikelyUserinfo is for the users that other text can resemble: those with no scheme, and the unusual ones.
func findLikelyUserinfo(line string) []span {
	var secrets []span
	for _, user := range append(findGroups(userWithoutURL(), line), findGroups(unusualUser(), line)...) {
		start := user.end + len(":")
		rest := afterUser(line, start)
		if strings.HasPrefix(rest, "//") {
			continue
		}
		// Many words have a colon, so a password with spaces needs more evidence: a DSN's network, or a proxy's setting.
		length := lastHostMark(firstWord(rest))
		if !strings.HasPrefix(rest, " ") {
			length = max(length, strings.Index(rest, "@tcp("), strings.Index(rest, "@unix("))
		}
		if endsInProxyName().MatchString(beforeName(line, user.start)) && !startsWithPort().MatchString(rest) {
			length = passwordLength(rest)
		}
		if length > 0 {
			secrets = append(secrets, span{user.start, start + length})
		}
	}
	return secrets
}

func afterUser(line string, start int) string { return line[start:min(len(line), start+maxUserinfo)] }

// passwordLength returns the length of the password that s begins with, or -1 if no host follows.
func passwordLength(s string) int {
	first := strings.IndexByte(s, '@')
	if first < 0 {
		return -1
	}
	// The next URL has an "@" of its own.
	if next := strings.Index(s[first:], "://"); next >= 0 {
		s = s[:first+next]
	}
	length := lastHostMark(s)
	if length < 0 && !startsWithHash().MatchString(s[first:]) {
		return first // the host only looks like a unit, or is missing
	}
	return length
}

// lastHostMark returns the index of the last "@" before a host, or -1. An image's digest and a systemd template unit have an "@" too.
func lastHostMark(s string) int {
	for at := strings.LastIndexByte(s, '@'); at >= 0; at = strings.LastIndexByte(s[:at], '@') {
		rest := s[at:]
		if startsWithHost().MatchString(rest) && !startsWithHash().MatchString(rest) && !startsWithUnit().MatchString(rest) {
			return at
		}
	}
	return -1
}

func firstWord(s string) string {
	word, _, _ := strings.Cut(s, " ")
	return word
}

var (
	// These match Go's url.Parse errors, also inside a quoted string, where each quote has a backslash.
	parsedURL = Pattern(`parse \\*"(?:\w+://)?` + userName + `*:(.*?)\\*": (?:invalid |net/url: |first path segment|missing )`)
	parseNote = Pattern(`invalid (?:port \\*"(.*?)\\*" after host|URL escape \\*"(%.{0,4}?)\\*"|character \\*"(.{1,4}?)\\*" in host name)`)
	// endsInHost matches the end of a URL that has its "@" and host.
	endsInHost = Pattern(`#.*@|@[\w-]+(?:(?:\.[\w-]+)+(?::\d+)?|:\d+)(?:/[\w./-]*)?$`)
)

// findInParseErrors finds what url.Parse repeats of a password that is not escaped. It takes the part before
// a "/" for a port and quotes it, and it cuts the URL at a "#", so that the "@" is gone.
func findInParseErrors(line string) []span {
	secrets := findGroups(parseNote(), line)
	for _, afterColon := range findGroups(parsedURL(), line) {
		rest := line[afterColon.start:afterColon.end]
		isScheme := strings.HasPrefix(rest, "//") && !strings.Contains(line[:afterColon.start], "://")
		hasNoPassword := isScheme || startsWithPort().MatchString(rest) && !strings.Contains(rest, "@")
		if !hasNoPassword && !endsInHost().MatchString(rest) {
			secrets = append(secrets, afterColon)
		}
	}
	return secrets
}

// RedactAddress masks the password and the query of an endpoint that may not parse. Unlike [Printable], it knows
// that all of s is one address, so it needs no other evidence of where a password begins and ends.
func RedactAddress(s string) string {
	start := 0
	if i := strings.Index(s, "://"); i >= 0 {
		start = i + len("://")
	}
	colon := strings.IndexByte(s[start:], ':')
	at := strings.LastIndexByte(s[start:], '@')
	if colon >= 0 && at > colon {
		s = s[:start] + mask + s[start+at:]
	}
	if address, query, _ := strings.Cut(s, "?"); query != "" && query != "sudo" {
		return address + "?" + mask
	}
	return s
}

package text

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// mask takes the place of a secret.
const mask = "xxxxx"

// span is the place of a secret in a text.
type span struct{ start, end int }

// redact masks every secret in a line. A mask can join what was on either side of it into the shape of
// another secret, so this repeats until nothing changes. Redacting the result again therefore changes nothing.
func redact(line string) string {
	for {
		secrets := findSecrets(line)
		if len(secrets) == 0 {
			return line
		}
		line = maskAll(line, secrets)
	}
}

// findSecrets runs for every text of every endpoint, so each search first checks for a plain substring that it needs.
// All of them read the same line: one search's mask could hide what another goes by.
func findSecrets(line string) []span {
	lower := strings.ToLower(line)
	var secrets []span
	if strings.Contains(line, "@") {
		secrets = append(secrets, findUserinfo(line)...)
	}
	if strings.Contains(line, "parse ") {
		secrets = append(secrets, findInParseErrors(line)...)
	}
	if ContainsAny(lower, secretNameParts...) {
		secrets = append(secrets, findNamedValues(line)...)
	}
	for _, shape := range shapes {
		if ContainsAny(lower, shape.needs...) {
			secrets = append(secrets, findGroups(shape.pattern(), line)...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret span) bool { return isMasked(line[secret.start:secret.end]) })
}

// isMasked reports whether s is a mask, with at most the punctuation of a message that quotes it.
func isMasked(s string) bool {
	rest, hasMask := strings.CutPrefix(s, mask)
	return strings.Trim(s, "x") == "" || hasMask && strings.Trim(rest, `.,:;)]}"'\`) == ""
}

// maskAll puts one mask in the place of secrets that overlap.
func maskAll(line string, secrets []span) string {
	slices.SortFunc(secrets, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, secret := range secrets {
		if i == 0 || secret.start > done {
			masked.WriteString(line[done:secret.start])
			masked.WriteString(mask)
		}
		done = max(done, secret.end)
	}
	masked.WriteString(line[done:])
	return masked.String()
}

// shapes are the secrets that a pattern alone can find. Each group of a pattern is a secret.
var shapes = []struct {
	needs   []string // in lower case; a line with none of these cannot match
	pattern func() *regexp.Regexp
}{
	// A query, which may be a signature. Outside an HTTP URL it needs a value, and one longer than that of ?sudo=true.
	{[]string{"?"}, Pattern(`https?://(?:` + mask + `@)?[\w.-]+(?::\d+)?(?:/[^\s?"]*)?\?([^\s"]+)|/[^\s?"]*\?([\w.%-]+=[^\s"]{6,})`)},
	{[]string{"bearer "}, Pattern(`(?i)\bbearer +(?:(?:token|auth\w*)\b|(?:realm|error)=|([^\s"]+))`)},
	{[]string{"basic "}, Pattern(`\bBasic ([\w+/]{3,}[A-Z\d][\w+/]{3,}=*)`)},
	// A JWT, and the tokens of k3s, GitHub, GitLab, Docker Hub and Swarm.
	{[]string{"eyj", "k10", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "swmtkn-"}, Pattern(`\b(eyJ[\w-]{8,}[\w.=-]*|K10[0-9a-f]+::\S+|(?:gh[pousr]_|github_pat_|dckr_pat_|glpat-|SWMTKN-)[\w-]{8,})`)},
	// A kubeadm bootstrap token. Its first half is public.
	{[]string{"token"}, Pattern(`(?:^|[\s"'])[a-z0-9]{6}\.([a-z0-9]{16})(?:$|[\s"',:])`)},
	{[]string{"private key-----"}, privateKey},
	// Short flags that take a password only in these commands.
	{[]string{" -p"}, Pattern(`\b(?:` + loginCommand + `|sshpass|mysql)(?: \S+){0,8}? -p[ =]?(` + shellWord + `)`)},
	{[]string{"curl ", "ctr ", "etcdctl "}, Pattern(`\b(?:curl|ctr|etcdctl)(?: \S+){0,12}? (?:-[uU]|-[fsSLkv]+[uU]|--(?:proxy-)?user)[ =]?(` + shellWord + `)`)},
	{[]string{" -t"}, Pattern(`\b(?:k3s|rke2) (?:server|agent)(?: \S+){0,12}? -t[ =](` + shellWord + `)`)},
	{[]string{"--password-stdin"}, Pattern(`\becho (?:-n )?(` + shellWord + `) \| .*--password-stdin`)},
	// A URL that is escaped, to be a part of another.
	{[]string{"%40"}, Pattern(`(?i)%3A%2F%2F([\w.-]+%3A\S+)%40`)},
	// containerd 1 quotes a value in its config that is not a string, such as a password of digits with no quotes.
	{[]string{"can't convert "}, Pattern(`Can't convert (.+)\([^()]*\) to (?:string|a slice)`)},
	// The TOML parser of containerd 1.4 and CRI-O names the key, and then quotes what it could not read.
	{[]string{"(last key "}, Pattern(`\(last key .*?` + secretKeyEnd + `\\*["']\): [^"';]*["'](.+?)\\*["'](?:$|[\s:.,;"])`)},
	// Go's flag parsers quote the value, and then name the flag.
	{[]string{"invalid value ", "invalid argument "}, Pattern(`invalid (?:value|argument) \\*"(.+?)\\*" for (?:flag |\\*"(?:-\w, )?)-[\w-]*` + secretKeyEnd + `[\\":]`)},
}

// secretKeyEnd matches the end of a secret setting's name in a parser's error.
const secretKeyEnd = `(?i:password|passwd|token|secret|auth|authorization|key)`

// loginCommand matches a login to a registry or a cluster. Its program may have flags or subcommands before "login".
const loginCommand = `(?:docker|podman|nerdctl|skopeo|buildah|oras|crane|registry|oc|az)(?: \S+){0,3}? login`

// shellWord matches one argument as a shell would read it.
const shellWord = `(?:'(?:'\\+''|[^'])*'|"(?:[^"\\]|\\.)*"|\\.|\S)+`

// privateKey matches the body of a PEM key from either end, since the tail of a log may have only one.
var privateKey = Pattern(`BEGIN [A-Z ]*PRIVATE KEY-----\s*((?:\s*[\w+/=\\]+)+)|((?:[\w+/=]{64,}\s+)+[\w+/=]*)\s*-----END [A-Z ]*PRIVATE KEY`)

// findGroups returns what the groups of pattern match in s.
func findGroups(pattern *regexp.Regexp, s string) []span {
	var groups []span
	for _, match := range pattern.FindAllStringSubmatchIndex(s, -1) {
		for i := 2; i < len(match); i += 2 {
			if match[i] >= 0 {
				groups = append(groups, span{match[i], match[i+1]})
			}
		}
	}
	return groups
}

// RedactHead masks the secrets in the first bytes of a longer text, and leaves its control characters for %q to show.
// A password in a URL is known by the "@" that follows it, which may have been cut off.
func RedactHead(head string) string {
	const lostHost = "@host"
	return strings.TrimSuffix(redact(head+lostHost), lostHost)
}

package text

import (
	"strings"
	"unicode"
)

// secretNameParts has a part of every name that secretName matches.
var secretNameParts = []string{"pass", "pw", "token", "secret", "auth", "cred", "cookie", "key", "psw", "_pat", "dockerconfigjson"}

// secretWord matches a word of a name that has been through snakeCase.
const secretWord = `(?:[a-z]*(?:password|passwd|passphrase|pass|token|secret)|pwd?|psw|[a-z]+_pat|dockerconfigjson|auth|authorization|creds|credentials?|cookie|` +
	`(?:api|app|access|account|auth|secrets?|private|certificate|client|encryption|join|license|master|signing)_?key(?:_data)?)\d*`

var (
	// nameAndSeparator matches a flag and the space after it, or a name and its "=" or ":". Either may be quoted.
	nameAndSeparator = Pattern(`(?:^|[\s"'\[])(--?[A-Za-z][\w-]*)(?:\\*["'],? ?| +)|([\w-]+)(?:\\*["'])? *(?:=>?|:) *`)

	secretName       = Pattern(`(?:^|_)` + secretWord + `(?:_|$)`)
	endsInSecretWord = Pattern(`(?:^|_)` + secretWord + `$`)
	// aboutASecret matches the name of a setting that only describes a secret, such as token-file.
	aboutASecret = Pattern(`_(?:file|path|dir|name|ref|id|ttl|url|type|mode|stdin|helper|store|sock|config|plugins?|provider|cert_hash|print|verification)$|^nopasswd$`)

	// anyKey matches a flag or a variable that ends in "key". In other places that word is too common to go by.
	anyKey = Pattern(`^(?:--[\w-]*key|[A-Z][A-Z\d_]*KEY)$`)
	// keyFile matches a value that only names a key.
	keyFile = Pattern(`^["']?[\w./~-]+\.(?:pem|key|pub)\b`)

	// nameBeforeValue captures a variable's name where that and its value are two fields, as in a pod's spec.
	nameBeforeValue = Pattern(`[:"]([\w-]+)(?:\\*", ?\\*"|[, ])$`)

	switchValue = Pattern(`^(?:true|false|yes|no|null|<nil>|""|'')(?:$|[\s,}])`)
	afterAFlag  = Pattern(`^(?:--[a-z]|(?:is|was|must|cannot|requires|and|or|to|via|flag|option) )`)
	authScheme  = Pattern(`(?i)^(?:basic|bearer|token|negotiate) +`)
	// plainWord matches how an error goes on after a colon: with a word, an HTTP status, or the name of a package or file.
	plainWord = Pattern(`^(?:[A-Za-z][a-z/'-]{0,14}|[A-Z]{2,4}|\d{3}|(?:[a-z]+\d*|/[\w./-]+):)(?:[.,;:]?$|[,;:]? )`)
	// errorCode matches one such as a cloud's SDK puts first: NoCredentialProviders, or AADSTS700016.
	errorCode = Pattern(`^(?:(?:[A-Z][a-z]{2,14}|No){2,5}|[A-Z]{2,8}\d{1,7}): `)
	portValue = Pattern(`^\d{1,5}(?:$|[\s/:,")])`)
)

// misleadingWords rewrites the parts of a name that only look secret, and Vault's secret ID, which only looks harmless.
var misleadingWords = strings.NewReplacer("bypass", "", "askpass", "", "compass", "", "multipass", "", "secret_id", "secret")

// findNamedValues finds the values of flags, variables, headers and config keys whose names say that they are secret.
func findNamedValues(line string) []span {
	var secrets []span
	covered := 0
	for _, match := range nameAndSeparator().FindAllStringSubmatchIndex(line, -1) {
		name := span{max(match[2], match[4]), max(match[3], match[5])} // one of the two groups has matched
		if match[1] < covered {
			continue
		}
		p := pair{
			before:    beforeName(line, name.start),
			name:      line[name.start:name.end],
			separator: line[name.end:match[1]],
			rest:      line[match[1]:],
		}
		if p.isSecret() {
			covered = match[1] + p.valueLength()
			secrets = append(secrets, span{match[1], covered})
		}
	}
	return secrets
}

// beforeName returns enough of what precedes a name to tell its context.
func beforeName(line string, start int) string { return line[max(0, start-64):start] }

// pair is a name in a line, and what surrounds it. rest is all that follows the separator.
type pair struct{ before, name, separator, rest string }

func (p pair) isSecret() bool {
	if strings.EqualFold(p.name, "value") {
		variable := nameBeforeValue().FindStringSubmatch(p.before)
		return variable != nil && isSecretName(plainName(variable[1]))
	}
	name := plainName(p.name)
	isKey := anyKey().MatchString(p.name) && p.name != "--tlskey" && !keyFile().MatchString(p.rest)
	switch {
	case !isSecretName(name) && !isKey, switchValue().MatchString(p.rest):
		return false
	case p.name == "PWD" && strings.HasPrefix(p.rest, "/"):
		return false
	case strings.HasPrefix(p.separator, ":"):
		return endsInSecretWord().MatchString(name) && !p.isProse()
	case strings.Contains(p.separator, ":"):
		return !plainWord().MatchString(p.rest) // JSON would quote a word, so this is an error about a quoted name
	case !strings.Contains(p.separator, "="):
		return !afterAFlag().MatchString(p.rest)
	}
	return true
}

func plainName(name string) string { return misleadingWords.Replace(snakeCase(name)) }

func isSecretName(name string) bool {
	return secretName().MatchString(name) && !aboutASecret().MatchString(name)
}

// isProse tells an error such as "failed to fetch oauth token: 401" from YAML, a header or a printed struct.
func (p pair) isProse() bool {
	isPassword := strings.Contains(strings.ToLower(p.name), "pass")
	switch {
	case strings.HasSuffix(p.before, "/"), strings.HasSuffix(p.before, "@"):
		return true // a path, an image or a host
	case p.separator == ":":
		return !isPassword && portValue().MatchString(p.rest)
	case errorCode().MatchString(p.rest) && !isPassword:
		return true
	case authScheme().MatchString(p.rest) && !strings.EqualFold(p.name, "token"):
		return false
	}
	word := plainWord().FindString(p.rest)
	if word == "" {
		return false
	}
	beginsSentence := plainWord().MatchString(p.rest[len(word):])
	if !isPassword {
		isOneWord := !strings.Contains(snakeCase(p.name), "_")
		return isOneWord || beginsSentence
	}
	// A password can be plain words, so it takes a sentence on both sides.
	previous, hasSpace := strings.CutSuffix(p.before, " ")
	followsAWord := hasSpace && strings.TrimRightFunc(previous, unicode.IsLetter) != previous
	return followsAWord && beginsSentence
}

// endOfValue matches what follows a closing quote, which may be the end of an outer string.
const endOfValue = `"?(?:$|[\s,;:)\]}])`

var (
	// quotedValue matches to a closing quote that ends the value, or else to the end. A quote that is itself
	// escaped is inside another string, and the value is taken to reach the end of that one.
	quotedValue = Pattern(`^(?:("(?:[^\\]|\\.)*?"|\$?'(?:'\\+''|''|'"'"'|.)*?'|\[.*?\])` + endOfValue + `|(\\+"(?:[^"\\]|\\.)*)|(["'].*))`)
	// These match the rest of a string that began before the name, as in Environment="PASSWORD=a b".
	restOfDoubleQuoted = Pattern(`^((?:[^"\\]|\\.)*)"` + endOfValue)
	restOfSingleQuoted = Pattern(`^((?:'\\+''|[^'])*)'` + endOfValue)
	// bareValue matches a shell's word, less the quote of a string that ends with it.
	bareValue = Pattern(`^((?:\\.|\S)+?)(?:"[:,]?)?(?:$|\s)`)
)

// valueLength returns how much of p.rest is the value.
func (p pair) valueLength() int {
	if isMasked(firstWord(p.rest)) {
		return 0
	}
	isAssignment := p.separator == "="
	var enclosed []span
	switch {
	case isAssignment && strings.HasSuffix(p.before, `"`):
		enclosed = findGroups(restOfDoubleQuoted(), p.rest)
	case isAssignment && strings.HasSuffix(p.before, `'`):
		enclosed = findGroups(restOfSingleQuoted(), p.rest)
	}
	if len(enclosed) > 0 {
		return enclosed[0].end
	}

	length := 0
	scheme := authScheme().FindString(p.rest)
	if bare := findGroups(bareValue(), p.rest[len(scheme):]); len(bare) > 0 {
		length = len(scheme) + bare[0].end
	}
	quoted := findGroups(quotedValue(), p.rest)
	switch {
	case len(quoted) > 0 && isAssignment:
		return max(length, quoted[0].end) // a shell's word goes on after a quote
	case len(quoted) > 0:
		return quoted[0].end
	case scheme == "" && strings.HasPrefix(p.separator, ": "):
		return len(p.rest) // YAML and headers need no quotes around spaces
	}
	return length
}

// snakeCase turns --api-key, API_KEY and apiKey into api_key.
func snakeCase(name string) string {
	var snake strings.Builder
	var previous rune
	for _, r := range strings.ReplaceAll(strings.TrimLeft(name, "-"), "-", "_") {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return snake.String()
}

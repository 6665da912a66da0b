// Package testsecret plants random passwords in the shapes that logs and errors have, and looks for them in output.
package testsecret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
)

// mark is put between the random characters of a password, so that any part that leaks is seen however it was escaped.
const mark = "Zq7"

// Leaks reports whether output has a part of a planted password.
func Leaks(output string) bool { return strings.Contains(output, mark) }

// Password returns a password with any printable characters.
func Password(random *rand.Rand) string {
	troublesome := []rune(` "'\/#?@%:=&;,é`)
	password := mark
	for range 1 + random.IntN(5) {
		for range 1 + random.IntN(2) {
			if random.IntN(2) == 0 {
				password += string(troublesome[random.IntN(len(troublesome))])
			} else {
				password += string(' ' + random.Int32N('~'-' '+1))
			}
		}
		password += mark
	}
	return password
}

// Shape is one way in which a program prints a password.
type Shape struct {
	Name  string
	Plant func(password string) string
}

// Shapes are the ways that the redactor knows. A password is quoted only where its program would have to quote it.
var Shapes = []Shape{
	{"a proxy's URL", format("export HTTPS_PROXY=http://robot:%s@proxy.invalid:3128", asIs)},
	{"a URL in an error", format(`Get %q: EOF`, func(p string) string { return "https://robot:" + p + "@mirror.invalid/v2/" })},
	{"a URL with no user", format("redis://:%s@cache.invalid", asIs)},
	{"a URL with an email address", format("https://me@corp.invalid:%s@mirror.invalid", asIs)},
	{"a token as a URL's user", format("https://%s@git.invalid/repo", url.QueryEscape)},
	{"a proxy with no scheme", format("http_proxy=robot:%s@proxy.invalid:3128", asIs)},
	{"an image", format("pulling robot:%s@mirror.invalid/pause:3.10", withoutSpaces)},
	{"a DSN with a scheme", format("mysql://k3s:%s@tcp(db:3306)/k3s", asIs)},
	{"a DSN", format("cannot open k3s:%s@tcp(db:3306)/k3s", asIs)},
	{"a DSN of keywords", format("host=db password=%s sslmode=disable", shellQuote)},
	{"url.Parse's error", parseError},
	{"a query", format("https://bucket.invalid/layer?X-Amz-Signature=%s&v=1", url.QueryEscape)},
	{"a flag", format("agent --x-secret-key %s --debug", shellQuote)},
	{"a bare flag", format("agent --token %s --debug", withoutSpaces)},
	{"a flag with =", format("agent --registry-password=%s --debug", shellQuote)},
	{"a list of arguments", format(`["agent","--token",%s]`, jsonQuote)},
	{"docker login", format("+ docker login -u robot -p %s mirror.invalid", shellQuote)},
	{"curl", format("+ curl -fsS -u %s mirror.invalid", func(p string) string { return shellQuote("robot:" + p) })},
	{"another program's login", format("+ crane auth login mirror.invalid -u robot -p %s", shellQuote)},
	{"a login after a flag", format("+ docker --config /c login -p %s", shellQuote)},
	{"a login on stdin", format("sh -c echo %s | docker login --password-stdin", shellQuote)},
	{"bundled flags", format("+ curl -fsSLu %s mirror.invalid", func(p string) string { return shellQuote("robot:" + p) })},
	{"etcdctl", format("+ etcdctl --user %s get a", func(p string) string { return shellQuote("root:" + p) })},
	{"k3s", format("+ k3s agent -t %s --debug", shellQuote)},
	{"an escaped URL", format("redirected to url=%s", func(p string) string { return url.QueryEscape("https://robot:" + p + "@mirror.invalid") })},
	{"a pod's variable", format(`{"name":"DB_PASSWORD","value":%s}`, jsonQuote)},
	{"a variable in CRI", format("&KeyValue{Key:DB_PASSWORD,Value:%s,}", withoutSpaces)},
	{"a refused TOML value", format("(9, 1): Can't convert [%s]([]interface {}) to a slice", asIs)},
	{"a flag for a key", format("+ subscription-manager register --activationkey=%s --org 1", shellQuote)},
	{"a variable for a key", format("+ DEPLOY_KEY=%s", shellQuote)},
	{"a bare variable", format("DB_PASS=%s", withoutSpaces)},
	{"a variable", format("export AWS_SECRET_ACCESS_KEY=%s", strconv.Quote)},
	{"a traced variable", format("+ export %s", func(p string) string { return shellQuote("PGPASSWORD=" + p) })},
	{"a unit's variable", format("Environment=%q", func(p string) string { return "K3S_TOKEN=" + p })},
	{"JSON", format(`{"username":"robot","password":%s}`, jsonQuote)},
	{"JSON in a string", format(`bad config %q`, func(p string) string { return `{"identitytoken": ` + jsonQuote(p) + `}` })},
	{"YAML", format("  password: %s", asIs)},
	{"quoted YAML", format("clientSecret: '%s'", strings.NewReplacer("'", "''").Replace)},
	{"TOML", format("12| password = %s", strconv.Quote)},
	{"a struct", format("&AuthConfig{Username:robot,Password:%s,Auth:,}", withoutSpaces)},
	{"a header", format("X-Api-Key: %s", asIs)},
	{"a map of headers", format("map[Authorization:[Basic %s]]", encoded)},
	{"a bearer token", format("sent Bearer %s", encoded)},
	{"a JWT", format("rejected eyJhbGciOiJub25lIn0.%s.c2ln", encoded)},
}

func format(layout string, write func(password string) string) func(string) string {
	return func(password string) string { return fmt.Sprintf(layout, write(password)) }
}

func asIs(s string) string { return s }

func withoutSpaces(s string) string { return strings.ReplaceAll(s, " ", "") }

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func encoded(s string) string { return mark + base64.RawURLEncoding.EncodeToString([]byte(s)) + mark }

func jsonQuote(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}

func parseError(password string) string {
	address := "http://robot:" + password + "@proxy.invalid:3128"
	if _, err := url.Parse(address); err != nil {
		return err.Error()
	}
	return address
}

package endpoint

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxLength is the size limit of an endpoint.
const MaxLength = 1024

// Parse reads an endpoint. The error for a near miss gives the right spelling.
func Parse(spelled string) (Endpoint, error) {
	if len(spelled) > MaxLength {
		return Endpoint{}, fmt.Errorf("it is %d bytes long, and the limit is %d", len(spelled), MaxLength)
	}
	e, err := parse(Trim(spelled))
	if err == nil {
		return e, nil
	}
	// The error may quote any part of the endpoint, and a part of a secret would not be recognized.
	if hasPassword(spelled) {
		return Endpoint{}, errPassword
	}
	address, query, _ := strings.Cut(Trim(spelled), "?")
	if query == "" || query == "sudo" {
		return Endpoint{}, err
	}
	if _, err := parse(address); err != nil {
		return Endpoint{}, err
	}
	return Endpoint{}, errQuery
}

func hasPassword(s string) bool {
	if _, rest, found := strings.Cut(s, "://"); found {
		s = rest
	}
	_, afterColon, _ := strings.Cut(s, ":")
	return strings.Contains(afterColon, "@")
}

var (
	errPassword = errors.New("only ssh:// takes a user, and no endpoint takes a password; use a key or a client certificate")
	errQuery    = errors.New("the only option is ?sudo, after an ssh:// endpoint; write %3F for a question mark in a path")
)

func parse(s string) (Endpoint, error) {
	scheme, rest, hasColon := strings.Cut(s, ":")
	switch {
	case s == "":
		return Endpoint{}, errors.New(`it is empty, which is usually an unset variable; write "auto" to discover the runtime`)
	case !isText(s):
		return Endpoint{}, errors.New("it holds a control character or invalid UTF-8")
	case strings.EqualFold(s, string(Auto)):
		return Endpoint{Scheme: Auto}, nil
	case strings.HasPrefix(s, `\\`), strings.HasPrefix(strings.ToLower(s), "//./pipe/"):
		return parsePipe(s)
	case strings.HasPrefix(s, "/"), isRelative(s), hasDrive(s):
		return parseSocket(s)
	case !hasColon:
		return Endpoint{}, explainBareWord(s)
	case strings.HasPrefix(s, "["), rest != "" && consistsOf(rest, isDigit):
		return parseHost(TCP, s)
	}
	return parseURL(Scheme(strings.ToLower(scheme)), rest)
}

// Trim drops what env files and copying leave around a value: a byte order mark, spaces, a CR, quotes.
func Trim(s string) string {
	s = strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}

func parseURL(scheme Scheme, rest string) (Endpoint, error) {
	body, hasSlashes := strings.CutPrefix(rest, "//")
	switch scheme {
	case Unix:
		if strings.HasPrefix(body, "/") || hasDrive(body) {
			return parseSocket(body)
		}
		if isRelative(body) {
			return Endpoint{}, fmt.Errorf("a relative path takes no scheme; write %s", body)
		}
		if body == "" {
			return Endpoint{}, errors.New("the socket's path is missing; write one such as unix:///run/containerd/containerd.sock")
		}
		return Endpoint{}, fmt.Errorf("a socket's path needs a third slash; write unix:///%s", body)
	case Pipe:
		return parsePipe(rest)
	case TCP, HTTP, HTTPS, Container, SSH:
		if !hasSlashes {
			return Endpoint{}, fmt.Errorf("the scheme needs two slashes; write %s://%s", scheme, strings.TrimLeft(rest, "/"))
		}
		return parseHost(scheme, body)
	}
	return Endpoint{}, explainScheme(scheme, body)
}

func parseSocket(path string) (Endpoint, error) {
	if strings.HasPrefix(path, "/") {
		path = "/" + strings.TrimLeft(path, "/")
	}
	if path == "/" {
		return Endpoint{}, errors.New("the socket's path is missing; write one such as unix:///run/containerd/containerd.sock")
	}
	if strings.HasSuffix(path, "/") {
		return Endpoint{}, fmt.Errorf("a socket's path does not end in a slash; write %s", strings.TrimRight(path, "/"))
	}
	if err := checkSocketLength(path, maxSocketPath); err != nil {
		return Endpoint{}, err
	}
	return Endpoint{Scheme: Unix, Path: path}, nil
}

func parsePipe(s string) (Endpoint, error) {
	const prefix = "./pipe/"
	s = strings.TrimLeft(strings.ReplaceAll(s, `\`, "/"), "/")
	if len(s) <= len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
		return Endpoint{}, fmt.Errorf("that is not a local pipe; write npipe:////./pipe/%s", orName(s[strings.LastIndexByte(s, '/')+1:]))
	}
	return Endpoint{Scheme: Pipe, Path: "//" + prefix + s[len(prefix):]}, nil
}

// parseHost reads [user@]host[:port][/path][?sudo], and refuses the parts that scheme has no use for.
func parseHost(scheme Scheme, s string) (Endpoint, error) {
	e := Endpoint{Scheme: scheme}
	s, query, hasQuery := strings.Cut(s, "?")
	e.Sudo = scheme == SSH && (query == "sudo" || query == "sudo=true" || query == "sudo=1")
	if hasQuery && !e.Sudo {
		return Endpoint{}, errQuery
	}
	authority, path, _ := strings.Cut(s, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		e.User = authority[:at]
		authority = authority[at+1:]
		if scheme != SSH || strings.Contains(e.User, ":") {
			return Endpoint{}, errPassword
		}
		if !isName(strings.ReplaceAll(e.User, "@", "_")) {
			return Endpoint{}, fmt.Errorf("%q is not a user's name: %s", e.User, nameRule)
		}
	}
	if err := e.setHostPort(authority); err != nil {
		return Endpoint{}, err
	}
	if err := e.setPath(path); err != nil {
		return Endpoint{}, err
	}
	return e, nil
}

func (e *Endpoint) setHostPort(s string) error {
	if s == "" {
		return fmt.Errorf("the name after %s:// is missing", e.Scheme)
	}
	host, port := s, ""
	colon := strings.LastIndexByte(s, ':')
	hasPort := colon > strings.LastIndexByte(s, ']')
	if hasPort {
		host, port = s[:colon], s[colon+1:]
	}
	inner := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	switch {
	case e.Scheme == Container && (hasPort || !isName(host)):
		return fmt.Errorf("%q is not a container's name: %s; write container://NAME or container://NAME/path/to/socket", s, nameRule)
	case len(inner) == len(host)-2 && isIPv6(inner):
		host = inner
	case isIPv6(host) || isIPv6(s):
		return fmt.Errorf("an IPv6 address needs brackets; write %s://[ADDRESS]:PORT", e.Scheme)
	case host == "" && e.Scheme == TCP:
		host = "localhost"
	case !isName(host):
		return fmt.Errorf("%q is not a host's name: %s", host, nameRule)
	}
	e.Host = host
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err == nil && number > 0:
		e.Port = strconv.FormatUint(number, 10)
	case port == "" && e.Scheme == TCP:
		bare := strings.TrimSuffix(s, ":")
		return fmt.Errorf("the port is missing; write tcp://%s:2375, or tcp://%s:2376 for TLS", bare, bare)
	case port == "" && hasPort && e.Scheme == SSH:
		return fmt.Errorf("no colon goes before the path; write ssh://%s/path/to/socket", strings.TrimSuffix(s, ":"))
	case hasPort:
		return fmt.Errorf("the port %q is not a number from 1 to 65535", port)
	case e.Scheme == HTTP:
		e.Port = "80"
	case e.Scheme == HTTPS:
		e.Port = "443"
	}
	return nil
}

func (e *Endpoint) setPath(path string) error {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	if !isText(path) || strings.TrimRightFunc(path, unicode.IsSpace) != path {
		return errors.New("the path holds a control character or ends in a space")
	}
	trimmed := strings.TrimFunc(path, func(r rune) bool { return r == '/' || unicode.IsSpace(r) })
	if trimmed == "" {
		return nil
	}
	if e.IsTCP() {
		e.Path = "/" + trimmed
		return nil
	}
	socket, err := parseSocket("/" + path)
	e.Path = socket.Path
	return err
}

const nameRule = `it takes letters, digits, ".", "_" and "-", and does not begin with "-"`

// isName is strict because ssh puts names into shell commands, such as a ProxyCommand.
func isName(s string) bool {
	return s != "" && s[0] != '-' && strings.Trim(s, ".") != "" &&
		consistsOf(s, func(r rune) bool { return isLetter(r) || isDigit(r) || strings.ContainsRune("._-", r) })
}

func isIPv6(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Is6() && (addr.Zone() == "" || isName(addr.Zone()))
}

func isText(s string) bool { return utf8.ValidString(s) && consistsOf(s, unicode.IsGraphic) }

func consistsOf(s string, allowed func(rune) bool) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !allowed(r) })
}

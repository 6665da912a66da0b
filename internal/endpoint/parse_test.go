package endpoint

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/text"
)

var spellings = map[string][]string{
	"auto":                        {"auto", "AUTO"},
	"unix:///run/x.sock":          {"/run/x.sock", "unix:///run/x.sock", "unix:/run/x.sock", "UNIX:///run/x.sock", "unix:////run/x.sock"},
	"unix:///run/a b%20?.sock":    {"/run/a b%20?.sock"},
	"./x.sock":                    {"./x.sock"},
	"npipe:////./pipe/x":          {"npipe:////./pipe/x", "npipe://./pipe/x", "//./pipe/x", `\\.\pipe\x`, "NPIPE:////./PIPE/x"},
	"tcp://docker:2375":           {"tcp://docker:2375", "docker:2375", "TCP://docker:2375/"},
	"tcp://localhost:2375":        {":2375", "tcp://:2375"},
	"tcp://[::1]:2375":            {"[::1]:2375", "tcp://[::1]:2375"},
	"http://docker:80/base":       {"http://docker/base/"},
	"https://docker:443":          {"https://docker", "HTTPS://docker:443"},
	"container://kind-worker":     {"container://kind-worker", "Container://kind-worker/"},
	"container://n/run/x.sock":    {"container://n/run/x.sock"},
	"ssh://host":                  {"ssh://host"},
	"ssh://me@h:22/a b.sock?sudo": {"ssh://me@h:22/a%20b.sock?sudo", "SSH://me@h:22/a b.sock?sudo=true"},
}

func TestSpellings(t *testing.T) {
	for want, list := range spellings {
		for _, spelled := range list {
			for _, saved := range []string{spelled, "  " + spelled + " \t", spelled + "\r", "\ufeff" + spelled + "\r\n", `"` + spelled + `"`} {
				if e, err := Parse(saved); err != nil || e.String() != want {
					t.Errorf("%q gives %q, %v", saved, e, err)
				}
			}
		}
	}
}

var nearMisses = map[string]string{
	"":                             "unset variable",
	"unix://run/x.sock":            "write unix:///run/x.sock",
	"unix://./x.sock":              "write ./x.sock",
	"unix//run/x.sock":             "the colon is missing",
	"run/x.sock":                   "write /run/x.sock or ./run/x.sock",
	"/run/x.sock/":                 "write /run/x.sock",
	"~/.docker/run/docker.sock":    "no shell has expanded",
	"tcp://docker":                 "write tcp://docker:2375, or tcp://docker:2376",
	"tcp:/docker:2375":             "write tcp://docker:2375",
	"tcp://docker:65536":           "1 to 65535",
	"tcp://::1":                    "needs brackets",
	"kind-worker":                  "container://kind-worker",
	"me@host":                      "write ssh://me@host",
	"docker://kind-worker":         "write container://kind-worker",
	"file:///run/x.sock":           "write unix:///run/x.sock",
	"fd://":                        "unix:///var/run/docker.sock",
	"npipe://docker_engine":        "write npipe:////./pipe/docker_engine",
	"ssh://host:/run/x.sock":       "no colon goes before the path",
	"ssh://host?root":              "?sudo",
	"ssh://-oProxyCommand=x":       "not a host's name",
	"ssh://$(x)@host":              "not a user's name",
	"ssh://me:hunter2@host":        "no endpoint takes a password",
	"unix://run/x?key=hunter2":     "unix:///run/x",
	"me:hunter2@host:2375":         "no endpoint takes a password",
	"tcp://me:hunter2/x@host:2375": "no endpoint takes a password",
	"container://../x":             "not a container's name",
	"/run/x\n.sock":                "control character",
	"/" + strings.Repeat("a", 107): "too long for a socket (108 bytes, the limit is 107)",
	strings.Repeat("a", 1<<20):     "the limit is 1024",
}

func TestNearMisses(t *testing.T) {
	for spelled, want := range nearMisses {
		if _, err := Parse(spelled); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+text.RedactAddress(spelled), "hunter2") {
			t.Errorf("%.40q gives %v", spelled, err)
		}
	}
}

func TestCheckLocal(t *testing.T) {
	long := "/" + strings.Repeat("a", 105)
	for _, c := range []struct{ spelled, works, fails string }{
		{"//./pipe/x", "windows", "linux"}, {`C:\run\x.sock`, "windows", "linux"}, {long, "linux", "darwin"},
	} {
		if e, err := Parse(c.spelled); err != nil || e.CheckLocal(c.works) != nil || e.CheckLocal(c.fails) == nil {
			t.Errorf("%q should work on %s and not on %s (%v)", c.spelled, c.works, c.fails, err)
		}
	}
}

// holdsFor checks what must be true of every input, and reports whether it parsed.
func holdsFor(t *testing.T, spelled string) bool {
	e, err := Parse(spelled)
	if err != nil {
		if !isText(err.Error()) {
			t.Errorf("%q gives the unprintable error %q", spelled, err)
		}
		return false
	}
	if again, err := Parse(e.String()); len(e.String()) <= MaxLength && (err != nil || again != e) {
		t.Errorf("%q is %#v, but its String %q is %#v, %v", spelled, e, e.String(), again, err)
	}
	if strings.HasPrefix(e.Host, "-") || strings.HasPrefix(e.User, "-") || strings.ContainsAny(e.Host+e.User, " '\"$`;/\\") || !isText(e.String()) {
		t.Errorf("%q gives the unsafe %#v", spelled, e)
	}
	return true
}

func TestPropertiesOfRandomEndpoints(t *testing.T) {
	heads := []string{"", "/", "./", "unix://", "unix:/", "tcp://", "http://", "ssh://", "container://", "npipe://", `\\.\pipe\`}
	parts := []string{"a", "B", "1", "22", "/", "/", ":", ":", "@", ".", "-", " ", "?", "sudo", "%", "%2F", "%20", "%0A", "[", "]", "::1", "'", `"`, "$(", `\`, "é", "\r", "\xff"}
	random, parsed := rand.New(rand.NewPCG(1, 2)), 0
	for range 200_000 {
		spelled := heads[random.IntN(len(heads))]
		for range random.IntN(8) {
			spelled += parts[random.IntN(len(parts))]
		}
		if holdsFor(t, spelled) {
			parsed++
		}
	}
	if parsed < 10_000 {
		t.Errorf("only %d of the inputs parsed", parsed)
	}
}

func FuzzParse(f *testing.F) {
	for usual := range spellings {
		f.Add(usual)
	}
	f.Fuzz(func(t *testing.T, spelled string) { holdsFor(t, spelled) })
}

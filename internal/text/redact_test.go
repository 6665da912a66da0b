package text

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/testutil/testsecret"
)

func TestNoPartOfARandomPasswordIsLeft(t *testing.T) {
	for _, shape := range testsecret.Shapes {
		random := rand.New(rand.NewPCG(17, 2))
		for range 300 {
			planted := shape.Plant(testsecret.Password(random))
			if random.IntN(2) == 0 {
				planted = "msg=" + strconv.Quote("with "+planted) // as logrus prints it
			}
			line := "failed to start: " + planted
			got := Printable(line)
			if !testsecret.Leaks(line) || testsecret.Leaks(got) || !strings.HasPrefix(got, "failed to start: ") || Printable(got) != got {
				t.Errorf("%s:\n%s\ngives\n%s\nand then\n%s", shape.Name, line, got, Printable(got))
				break
			}
		}
	}
}

func TestAPasswordIsMaskedWhereverTheTextIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 3))
	for _, shape := range testsecret.Shapes {
		planted := " " + shape.Plant(testsecret.Password(random))
		for kept := range len(planted) {
			if got := Sanitize(strings.Repeat(".", MaxLength-kept) + planted); testsecret.Leaks(got) {
				t.Fatalf("%s, cut after %q, gives %q", shape.Name, planted[:kept], strings.TrimLeft(got, "."))
			}
		}
	}
}

func TestAPasswordIsMaskedThoughItsHostIsPastWhatIsRead(t *testing.T) {
	if got, want := Sanitize("http://robot:"+strings.Repeat("hunter2", MaxLength)+"@proxy"), "http://xxxxx"; got != want {
		t.Errorf("got %.40q, want %q", got, want)
	}
}

func TestBufferLeavesOutALineThatItHasCut(t *testing.T) {
	buffer := Buffer{Limit: 30}
	_, _ = buffer.Write([]byte("first\nhttp://robot:hunter2hunter2@proxy\n"))
	if got := buffer.Lines(); got != "first\n" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheSecretIsMasked(t *testing.T) {
	for line, want := range map[string]string{
		`a=http://me:p w@one:1 b=http://me:p@two:2 failed`:                         `a=http://xxxxx@one:1 b=http://xxxxx@two:2 failed`,
		`http://me:1234/5@proxy`:                                                   `http://xxxxx@proxy`,
		`http://me:pw@db.service/x`:                                                `http://xxxxx@db.service/x`,
		`ssh://me:pw@host and ssh://you@host`:                                      `ssh://xxxxx@host and ssh://you@host`,
		`https://me:pw@mirror/pause@sha256:0123 in user@1000.service`:              `https://xxxxx@mirror/pause@sha256:0123 in user@1000.service`,
		`mysql://k3s:pw@tcp(db:3306)/k3s is down`:                                  `mysql://xxxxx@tcp(db:3306)/k3s is down`,
		`parse "http://robot:pw#x@host": invalid port ":pw" after host`:            `parse "http://xxxxx@host": invalid port "xxxxx" after host`,
		`parse "http://robot:pw": invalid port ":pw" after host`:                   `parse "http://robot:xxxxx": invalid port "xxxxx" after host`,
		`msg="parse \"http://robot:pw\": invalid port \":pw\" after host"`:         `msg="parse \"http://robot:xxxxx\": invalid port \"xxxxx\" after host"`,
		`parse "http://robot:p%zz@proxy.invalid": invalid URL escape "%zz"`:        `parse "http://xxxxx@proxy.invalid": invalid URL escape "xxxxx"`,
		`--x-secret-key pw --debug DB_PASS=pw DB_PASSWORD_PROD=pw failed`:          `--x-secret-key xxxxx --debug DB_PASS=xxxxx DB_PASSWORD_PROD=xxxxx failed`,
		`msg="bad token=pw" error="it is old"`:                                     `msg="bad token=xxxxx" error="it is old"`,
		`http://CORP/alice:pw@proxy:3128`:                                          `http://xxxxx@proxy:3128`,
		`http://a#b!c&d|e:pw@proxy:3128`:                                           `http://xxxxx@proxy:3128`,
		`https_proxy=http://CORP/alice:p w@proxy:3128`:                             `https_proxy=http://xxxxx@proxy:3128`,
		`HTTPS_PROXY=123456:pw@proxy:3128`:                                         `HTTPS_PROXY=xxxxx@proxy:3128`,
		`http_proxy=CORP/alice:pw@proxy`:                                           `http_proxy=xxxxx@proxy`,
		`SSHPASS=pw DBPASS=pw TS_AUTHKEY=pw VAULT_SECRET_ID=pw BYPASS_TOKEN=pw`:    `SSHPASS=xxxxx DBPASS=xxxxx TS_AUTHKEY=xxxxx VAULT_SECRET_ID=xxxxx BYPASS_TOKEN=xxxxx`,
		`CR_PAT=pw REGISTRY_PSW=pw JOIN_KEY=pw .dockerconfigjson: e30K`:            `CR_PAT=xxxxx REGISTRY_PSW=xxxxx JOIN_KEY=xxxxx .dockerconfigjson: xxxxx`,
		`invalid password: HunterTwo: denied`:                                      `invalid password: xxxxx`,
		`bad token: AbCdEfGhIjKlMnOpQrSt42: not found`:                             `bad token: xxxxx`,
		`http://john.doe: pw@proxy:3128`:                                           `http://xxxxx@proxy:3128`,
		`{"name":"API_KEY","value":"pw"} {"name":"TOKEN_FILE","value":"/t"}`:       `{"name":"API_KEY","value":xxxxx} {"name":"TOKEN_FILE","value":"/t"}`,
		`password: swordfish`:                                                      `password: xxxxx`,
		`line 3: password: correct horse`:                                          `line 3: password: xxxxx`,
		`token: 0a1b2c3d`:                                                          `token: xxxxx`,
		`password: xxxxx; the socket is missing`:                                   `password: xxxxx; the socket is missing`,
		`the token "abcdef.0123456789abcdef" has expired`:                          `the token "abcdef.xxxxx" has expired`,
		`cloning with ghp_0123456789abcdef failed`:                                 `cloning with xxxxx failed`,
		"-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQ==\n-----END EC PRIVATE KEY-----": `-----BEGIN EC PRIVATE KEY----- xxxxx -----END EC PRIVATE KEY-----`,
		"pass\x1b[0mword=pw":                                                       `password=xxxxx`,
	} {
		if got := Printable(line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestKeysTokensAndTheValuesInParseErrorsAreMasked(t *testing.T) {
	for line, secret := range map[string]string{
		`Near line 3 (last key parsed 'plugins.cri.registry.configs.a.auth.password'): expected value but found "correcthorse" instead`:        "correcthorse",
		`msg="toml: line 2 (last key \"auth.identitytoken\"): expected value but found \"correcthorse\" instead" a="b"`:                        "correcthorse",
		`Near line 3 (last key parsed 'auth.password'): Invalid integer "12_": underscores must be surrounded by digits`:                       "12_",
		`Near line 3 (last key parsed 'auth.password'): expected a top-level item to end with a newline, comment, or EOF, but got 'Q' instead`: "Q",
		`invalid value "hunter2" for flag -token: parse error`:                                                                                 "hunter2",
		`+ agent --key=hunter2 --debug`:                      "hunter2",
		`+ register --activation-key hunter2 --debug`:        "hunter2",
		`joining with SWMTKN-1-0123456789abcdef-0123 failed`: "SWMTKN-1-0123456789abcdef-0123",
		`cloning with gho_0123456789abcdef failed`:           "gho_0123456789abcdef",
	} {
		if got, want := Printable(line), strings.Replace(line, secret, mask, 1); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
	// The word after a quoted secret flag is masked too, since that is how a list of arguments looks.
	if got := Printable(`invalid argument "hunter2" for "-t, --token" flag: too short`); got != `invalid argument "xxxxx" for "-t, --token" xxxxx too short` {
		t.Errorf("got %s", got)
	}
}

func TestTheTailOfAKeyIsMaskedInALog(t *testing.T) {
	log := strings.Repeat(strings.Repeat("Ab1+", 16)+"\n", 3) + "AQ==\n-----END RSA PRIVATE KEY-----\nbad key\n"
	if got, want := LastLines(log, 5), "xxxxx | -----END RSA PRIVATE KEY----- | bad key"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

var ordinary = []string{
	`Near line 3 (last key parsed 'plugins.cri.registry.configs.a.auth.username'): expected value but found "robot" instead`,
	`dockerd --tlskey /certs/key --key=/etc/pki/a.pem TLS_KEY=a.key failed to remove key=default/1/a`,
	`token: expired`,
	`failed to get secret value: not found`,
	`error getting credentials: NoCredentialProviders: no valid providers in chain`,
	`failed to refresh token: AADSTS700016: Application not found`,
	`Get https://mirror.invalid: Forbidden, ask helpdesk@corp.invalid`,
	`kubeadm join --skip-token-print -v 5 --discovery-token-ca-cert-hash sha256:0123 --discovery-token-unsafe-skip-ca-verification host:6443`,
	`the login failed; try ssh -p 2222 host, with CONFIG_PATH=/c`,
	`(3, 1): Can't convert true(string) to bool`,
	`bypass=local PROXY_BYPASS_LIST=a SSH_ASKPASS=/bin/ask VAULT_SECRET_ID_FILE=/id TOKEN_ID=7`,
	`docker://quay.io/pause:3.10@sha256:ee6521f2 and https://mirror/v2: EOF, as root@node`,
	`HTTPS_PROXY=10.0.0.1:3128 at 12:30:00@node`,
	`ParsePrivateKey: unexpected end of input`,
	`failed to authorize: failed to fetch oauth token: 401 Unauthorized`,
	`failed to fetch oauth token: unexpected status: 403 Forbidden`,
	`failed to fetch anonymous token: Get "https://auth.docker.io/token": dial tcp: lookup auth.docker.io: no such host`,
	`failed to get token: x509: certificate signed by unknown authority`,
	`pull access denied: authorization failed: no basic auth credentials`,
	`unauthorized: incorrect username or password`,
	`error getting credentials: exec: "docker-credential-pass": executable file not found in $PATH`,
	`sudo: unable to read password: Input/output error`,
	`sudo: a password is required`,
	`invalid bearer token, or Bearer realm="x"; Basic authentication is off`,
	`--token is required; use --password-stdin or --token-file /etc/token --authorization-mode=Node`,
	`admin ALL=(ALL) NOPASSWD: ALL`,
	`PWD=/root SSH_AUTH_SOCK=/tmp/agent PasswordAuthentication=no`,
	`open /etc/passwd: no such file or directory`,
	`open /var/run/secrets/kubernetes.io/serviceaccount/token: permission denied`,
	`open node-token: no such file or directory`,
	`registry.k8s.io/pause:3.10@sha256:ee6521f290b2168b6e0935a181d4cff9be1ac3f505666ef0e3c98fae8199917a`,
	`pulling "pause:3.10@sha256:ee6521f2" and docker://alpine:latest@sha256:ee6521f2 and docker://alpine@sha256:ee6521f2`,
	`Head "https://mirror:5000/v2/pause@sha256:ee6521f2": EOF, as root@node`,
	`ssh://user@host ssh://me@corp@host:22/run/a@b.sock?sudo ssh://me@auth:22?sudo=true`,
	`tcp://docker:2375 is down; try ssh://me@host`,
	`cannot connect to auth:2375, tcp://token-server:2375 or [::1]:2375`,
	`root@127.0.0.1: Permission denied (publickey,password).`,
	`Their offer: curve25519-sha256@libssh.org,sntrup761x25519-sha512@openssh.com`,
	`containerd@main.service: Failed; unit:user@1000.service; 0::/user.slice/user@1000.service/app.slice`,
	`unix:///run/why?.sock is missing. Is the docker daemon running?`,
	`parse "http://proxy:3128/\x7f": net/url: invalid control character in URL`,
	`toml: line 3: expected key: got "="`,
}

func TestOrdinaryTextStaysReadable(t *testing.T) {
	lines := ordinary
	for _, kind := range fault.Kinds {
		lines = append(lines, kind.Hint)
	}
	for _, line := range lines {
		if got := Printable(line); got != line {
			t.Errorf("%s\nbecame\n%s", line, got)
		}
	}
}

func TestAUsualMessageCostsNoAllocation(t *testing.T) {
	const message = "the socket unix:///run/containerd/containerd.sock does not exist"
	if allocations := testing.AllocsPerRun(10, func() { Sanitize(message) }); allocations > 0 {
		t.Errorf("it made %v allocations", allocations)
	}
}

func FuzzPrintableIsIdempotent(f *testing.F) {
	for _, shape := range testsecret.Shapes {
		f.Add(shape.Plant(`a "b'@c`))
	}
	f.Fuzz(func(t *testing.T, s string) {
		if once := Printable(s); Printable(once) != once {
			t.Errorf("%q became %q", once, Printable(once))
		}
	})
}

func BenchmarkSanitize(b *testing.B) {
	for name, line := range map[string]string{
		"usual":    "the socket unix:///run/containerd/containerd.sock does not exist",
		"a secret": "export HTTPS_PROXY=http://robot:hunter2@proxy.invalid:3128",
		"dense":    strings.Repeat(`a:b@ ://c: token=[ `, 1<<10),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Sanitize(line)
			}
		})
	}
}

package dockerapi_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/testutil/testtrace"
)

func connect(t *testing.T, base string, handler http.HandlerFunc) *dockerapi.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	c := dockerapi.NewClient(conn, base)
	t.Cleanup(func() { c.Close() })
	return c
}

// reply takes headers as names and values in turn.
func reply(code int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func TestPingNamesTheEngine(t *testing.T) {
	for want, handler := range map[dockerapi.Engine]http.HandlerFunc{
		{Name: "docker", Version: "28.5.2", APIVersion: "1.51"}: reply(200, "OK", "Api-Version", "1.51", "Server", "Docker/28.5.2 (linux)"),
		{Name: "podman", Version: "5.4.2", APIVersion: "1.41"}:  reply(200, "OK", "Api-Version", "1.41", "Libpod-Api-Version", "5.4.2"),
		{Name: "docker", APIVersion: "1.24"}:                    reply(200, "OK", "Api-Version", "1.24", "Server", "nginx"),
	} {
		if got, err := connect(t, "http://docker", handler).Ping(t.Context()); err != nil || got != want {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}

func TestAnyOtherReplyIsAServerError(t *testing.T) {
	for want, handler := range map[dockerapi.ServerError]http.HandlerFunc{
		{StatusCode: 200, Message: "It works"}:               reply(200, "It works"),
		{StatusCode: 200, Message: "OK"}:                     reply(200, "OK", "Api-Version", "1.0/../x"),
		{StatusCode: 302, Message: "moved"}:                  reply(302, "moved", "Location", "/elsewhere"),
		{StatusCode: 500, Message: "oops", FromDocker: true}: reply(500, `{"message": "oops"}`, "Api-Version", "1.51"),
	} {
		_, err := connect(t, "http://docker", handler).Ping(t.Context())
		if got := new(dockerapi.ServerError); !errors.As(err, &got) || *got != want {
			t.Errorf("got %#v, want %#v", err, want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	c := connect(t, "http://docker", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			reply(200, "OK", "Api-Version", "1.51")(w, r)
		} else {
			reply(307, "moved", "Location", "/elsewhere")(w, r)
		}
	})
	_, pingErr := c.Ping(t.Context())
	_, versionErr := c.Version(t.Context())
	for _, err := range []error{pingErr, versionErr} {
		if got := new(dockerapi.ServerError); !errors.As(err, &got) || got.StatusCode != http.StatusTemporaryRedirect {
			t.Errorf("got %v, want the redirect as the error", err)
		}
	}
}

func TestRequestsCarryTheServersVersionHoweverOld(t *testing.T) {
	for server, used := range map[string]string{"1.24": "1.24", "1.51": "1.51", "9.0": client.MaxAPIVersion} {
		paths := make(chan string, 10)
		c := connect(t, "http://docker/base", func(w http.ResponseWriter, r *http.Request) {
			paths <- r.URL.Path
			reply(200, `{"Version": "1.12.6", "CgroupDriver": "systemd"}`, "Api-Version", server)(w, r)
		})
		if version, err := c.Version(t.Context()); err != nil || version != "1.12.6" {
			t.Fatalf("API %s: Version gave %q and %v", server, version, err)
		}
		if driver, err := c.CgroupDriver(t.Context()); err != nil || driver != "systemd" {
			t.Fatalf("API %s: CgroupDriver gave %q and %v", server, driver, err)
		}
		if got, want := <-paths+" "+<-paths, "/base/version /base/v"+used+"/info"; got != want {
			t.Errorf("API %s: requested %s, want %s", server, got, want)
		}
	}
}

func TestAFieldThatTheClientCannotParseDoesNoHarm(t *testing.T) {
	const body = `{"Experimental": "false", "DefaultAddressPools": [{"Base": "10.0.0.0"}], "Version": "1.13.1", "CgroupDriver": "systemd"}`
	c := connect(t, "http://docker", reply(200, body, "Api-Version", "1.26"))
	if version, err := c.Version(t.Context()); err != nil || version != "1.13.1" {
		t.Errorf("Version gave %q and %v", version, err)
	}
	if driver, err := c.CgroupDriver(t.Context()); err != nil || driver != "systemd" {
		t.Errorf("CgroupDriver gave %q and %v", driver, err)
	}
}

func TestRepliesAreLimited(t *testing.T) {
	for part, handler := range map[string]http.HandlerFunc{
		"body":   reply(200, strings.Repeat("x", dial.MaxReply+1), "Api-Version", "1.51"),
		"header": reply(200, "OK", "Api-Version", "1.51", "Padding", strings.Repeat("x", dial.MaxHeader)),
	} {
		c := connect(t, "http://docker", handler)
		if _, err := c.Ping(t.Context()); !errors.Is(err, dial.ErrTooLarge) || c.KeepsAlive() {
			t.Errorf("a large %s gave %v, want the size limit and a spent connection", part, err)
		}
	}
}

func TestKeepsAliveFollowsTheServer(t *testing.T) {
	for header, want := range map[string]bool{"keep-alive": true, "close": false} {
		c := connect(t, "http://docker", reply(200, "OK", "Api-Version", "1.51", "Connection", header))
		if _, err := c.Ping(t.Context()); err != nil || c.KeepsAlive() != want {
			t.Errorf("Connection: %s gave %v and KeepsAlive=%t", header, err, c.KeepsAlive())
		}
	}
}

func TestARequestEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := connect(t, "http://docker", func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := c.Ping(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestEventsGivesTheStreamOrTheRefusal(t *testing.T) {
	stream, err := connect(t, "http://docker", reply(200, "an event")).Events(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(stream); err != nil || string(got) != "an event" {
		t.Errorf("the stream gave %q and %v", got, err)
	}
	_, err = connect(t, "http://docker", reply(403, "")).Events(t.Context())
	if refusal := new(dockerapi.ServerError); !errors.As(err, &refusal) || refusal.StatusCode != http.StatusForbidden {
		t.Errorf("got %v, want the 403", err)
	}
}

func TestNothingIsLoggedOrTraced(t *testing.T) {
	ctx := testtrace.Forbid(t)
	// net/http's own transport would log the bytes that follow this reply.
	c := connect(t, "http://docker", func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\nContent-Length: 2\r\n\r\nOKunsolicited")
		}
	})
	if _, err := c.Ping(ctx); err != nil {
		t.Fatal(err)
	}
}

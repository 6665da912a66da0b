// Package ping judges the reply to Docker's /_ping. It does not link the Docker client, so that
// a program which waits only for CRI can still say that it was pointed at Docker.
package ping

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// APIVersion returns the Api-Version header of a reply, or "" if it has no valid one and so is not from a Docker API server.
func APIVersion(header http.Header) string {
	version := header.Get("Api-Version")
	major, minor, found := strings.Cut(version, ".")
	if !found || major == "" || minor == "" || len(version) > len("999.999") || strings.Trim(major+minor, "0123456789") != "" {
		return ""
	}
	return version
}

// Engine returns "docker" or "podman". The version is empty if a proxy has replaced the header that holds it.
func Engine(header http.Header) (name, version string) {
	if version := header.Get("Libpod-Api-Version"); version != "" {
		return "podman", version
	}
	if server, found := strings.CutPrefix(header.Get("Server"), "Docker/"); found {
		version, _, _ = strings.Cut(server, " ")
	}
	return "docker", version
}

// Judge needs a 200 with an Api-Version header, since many other servers say 200 to everything.
// throughProxy says that the reply may be a proxy's own.
func Judge(code int, header http.Header, body []byte, throughProxy bool) probe.Result {
	apiVersion := APIVersion(header)
	fromDocker := apiVersion != ""
	if code == http.StatusOK && fromDocker {
		name, version := Engine(header)
		return probe.Result{API: runtimes.Docker, Runtime: name, Version: version, APIVersion: apiVersion}
	}
	result := probe.Result{Fault: explain(code, dial.MessageIn(body), fromDocker, throughProxy)}
	result.Fault.HTTPStatus = code
	if fromDocker {
		result.API = runtimes.Docker
	}
	return result
}

func explain(code int, message string, fromDocker, throughProxy bool) *fault.Error {
	words := fmt.Sprintf("%d %s%s", code, http.StatusText(code), text.Suffix(text.Sanitize(message)))
	isRefusal := code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusProxyAuthRequired
	isFailure := code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	switch {
	case throughProxy && !fromDocker && (isRefusal || isFailure):
		return dial.ProxyRefusal(code)
	case isRefusal:
		return fault.Newf(fault.RequestForbidden, "the server refused Docker's ping with %s", words)
	case isFailure || fromDocker:
		return fault.Newf(fault.ServerError, "the server answered Docker's ping with %s", words)
	case code == http.StatusBadRequest && strings.Contains(message, "HTTPS"):
		// Go and nginx say it only in words.
		return fault.Newf(fault.TLSExpected, "%s: %s", sockets.SpeaksTLS, words)
	}
	return fault.Newf(fault.UnknownServer, "a web server that is not Docker answers here: /_ping gave no Api-Version header, and %.120s", words)
}

// Open is a [sockets.Opener] for HTTP that only names the server. Its results have no session, so none is ever ready.
func Open(config *sockets.Config, _ string, conn *dial.Conn) (sockets.Connection, error) {
	return &connection{http: dial.NewHTTP(conn), base: config.BaseURL()}, nil
}

// connection serves one ping.
type connection struct {
	http *dial.HTTP
	base string
}

func (c *connection) Probe(ctx context.Context) probe.Result {
	defer c.http.CloseOn(ctx)()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/_ping", nil)
	if err != nil {
		return probe.Failure(err)
	}
	response, err := c.http.Send(request)
	if err != nil {
		return sockets.Unanswered(ctx, c.http.Conn, dial.SpeaksHTTP1, err)
	}
	body, _ := dial.ReadBody(response) // the head says who is there
	return Judge(response.StatusCode, response.Header, body, c.http.Forwarded())
}

// Broken is always true, so that each probe dials again and tries the wanted protocol first.
func (*connection) Broken() bool { return true }

func (c *connection) Close() { c.http.Close() }

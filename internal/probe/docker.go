package probe

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// dockerConnection is a connection to a Docker API server. If the server does not keep connections alive, it is a series of them.
type dockerConnection struct {
	config  Config
	address string
	conn    *dial.Conn
	client  *dockerapi.Client
	// replaced is set once a later connection of the series has reached another instance of the socket.
	replaced bool
	// version is from /version, for a server whose ping has none. It is requested once.
	version *string
	events  *eventStream // nil until it is followed
}

func newDockerConnection(config Config, address string, conn *dial.Conn) *dockerConnection {
	return &dockerConnection{config: config, address: address, conn: conn, client: newDockerClient(config, conn)}
}

func newDockerClient(config Config, conn *dial.Conn) *dockerapi.Client {
	return (*dockerapi.Client)(dockerclient.New(conn, config.HTTPBase))
}

// reconnect readies the client for another request.
func (c *dockerConnection) reconnect(ctx context.Context) error {
	if c.client.KeepsAlive() {
		return nil
	}
	conn, err := dial.One(ctx, c.config.Route, c.address, dial.HTTP1)
	if err != nil {
		return err
	}
	c.client.Close()
	c.replaced = c.replaced || conn.Instance != c.conn.Instance
	c.conn, c.client = conn, newDockerClient(c.config, conn)
	return nil
}

func (c *dockerConnection) probe(ctx context.Context) Result {
	if err := c.reconnect(ctx); err != nil {
		return Failure(err)
	}
	defer closeIfReplaced(c.conn)()
	engine, err := c.client.Ping(ctx)
	result := Result{API: runtimes.Docker, Runtime: engine.Name, Version: engine.Version, APIVersion: engine.APIVersion}
	if answer := new(dockerapi.ServerError); errors.As(err, &answer) {
		result = judgeHTTP(answer, c.conn.Forwarded())
	} else if err != nil {
		return unanswered(ctx, c.conn, dial.SpeaksHTTP1, err)
	}
	if result.API == "" {
		return result
	}
	if result.session, result.instance = c, c.conn.Instance; result.Fault != nil {
		return result
	}
	if result.Version == "" {
		result.Version = c.requestVersion(ctx)
	}
	// A connection through a command goes straight to the socket, and a quiet stream there would be ended as idle.
	if c.config.FollowRestarts && !c.config.ThroughCommands {
		if c.events == nil {
			c.events = followEvents(ctx, c.config, c.address)
		}
		if c.events.unsupported.Load() {
			result.blindSpot = "the server does not stream Docker's /events"
		}
	}
	return result
}

func (c *dockerConnection) requestVersion(ctx context.Context) string {
	if c.version == nil && c.client.KeepsAlive() {
		ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
		defer cancel()
		version, _ := c.client.Version(ctx) // it is ready without one too
		c.version = &version
	}
	if c.version == nil {
		return ""
	}
	return *c.version
}

func judgeHTTP(answer *dockerapi.ServerError, throughProxy bool) (result Result) {
	if answer.FromDocker {
		result.API = runtimes.Docker
	}
	code, words := answer.StatusCode, strings.TrimSuffix(text.Sanitize(answer.Error()), ":")
	isRefusal := code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusProxyAuthRequired
	isFailure := code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	switch {
	case throughProxy && !answer.FromDocker && (isRefusal || isFailure):
		result.Fault = dial.ProxyRefusal(code)
	case isRefusal:
		result.Fault = fault.Newf(fault.RequestForbidden, "the server refused Docker's ping with %s", words)
	case isFailure || answer.FromDocker:
		result.Fault = fault.Newf(fault.ServerError, "the server answered Docker's ping with %s", words)
	case code == http.StatusBadRequest && strings.Contains(answer.Message, "HTTPS"):
		// Go and nginx say it only in words.
		result.Fault = fault.Newf(fault.TLSExpected, "%s: %s", speaksTLS, words)
	default:
		result.Fault = fault.Newf(fault.UnknownServer, "a web server that is not Docker answers here: /_ping gave no Api-Version header, and %.120s", words)
	}
	result.Fault.HTTPStatus = code
	return result
}

func (c *dockerConnection) describe(ctx context.Context, facts *preflight.Runtime) error {
	if err := c.reconnect(ctx); err != nil {
		return err
	}
	var info dockerInfo
	if _, err := c.requests().Info(ctx, &info); err != nil {
		return err
	}
	info.addTo(facts)
	if facts.ClientAPIVersion == "" {
		return nil
	}
	var server struct{ MinAPIVersion string }
	if c.reconnect(ctx) == nil {
		_, _ = c.requests().Version(ctx, &server) // without it, only the newest API version is known
	}
	facts.MinAPIVersion = server.MinAPIVersion
	return nil
}

// dockerInfo is the part of Docker's info that is used.
type dockerInfo struct {
	ServerVersion, CgroupDriver string
	// dockerd requests containerd's commit each time, and says N/A if that fails.
	ContainerdCommit struct{ ID string }
}

func (i dockerInfo) addTo(facts *preflight.Runtime) {
	facts.CgroupDriver, facts.LostContainerd = i.CgroupDriver, facts.Name == "docker" && i.ContainerdCommit.ID == "N/A"
}

// requests has those that are no part of the public client.
func (c *dockerConnection) requests() *dockerclient.Conn { return (*dockerclient.Conn)(c.client) }

func (c *dockerConnection) broken() bool {
	return c.replaced || c.conn.Replaced() || c.events != nil && c.events.ended.Load()
}

func (c *dockerConnection) close() {
	c.client.Close()
	if c.events != nil {
		c.events.stop()
	}
}

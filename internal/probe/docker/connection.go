// Package docker asks a Docker API server, dockerd or Podman, through the Docker client.
package docker

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
)

// versionTimeout bounds the request for a version, without which an engine is ready too.
const versionTimeout = 500 * time.Millisecond

// connection is a [sockets.Connection]. If the server does not keep connections alive, it is a series of them.
type connection struct {
	config  *sockets.Config
	address string
	conn    *dial.Conn
	client  *dockerclient.Conn
	// replaced is set once a later connection of the series has reached another instance of the socket.
	replaced bool
	// version is from /version, for a server whose ping has none. It is requested once.
	version          string
	versionRequested bool
	events           *eventStream // nil until it is followed
}

// Open is the [sockets.Opener] for HTTP.
func Open(config *sockets.Config, address string, conn *dial.Conn) (sockets.Connection, error) {
	return &connection{config: config, address: address, conn: conn, client: dockerclient.New(conn, config.BaseURL())}, nil
}

// reconnect readies the client for another request.
func (c *connection) reconnect(ctx context.Context) error {
	if c.client.KeepsAlive() {
		return nil
	}
	conn, err := dial.One(ctx, c.config.Route, c.address, dial.HTTP1)
	if err != nil {
		return err
	}
	if conn.Instance != c.conn.Instance {
		c.replaced = true
	}
	c.client.Close()
	c.conn = conn
	c.client = dockerclient.New(conn, c.config.BaseURL())
	return nil
}

func (c *connection) Probe(ctx context.Context) probe.Result {
	if err := c.reconnect(ctx); err != nil {
		return probe.Failure(err)
	}
	defer c.conn.CloseIfReplaced()()
	reply, err := c.client.Ping(ctx)
	refused := reply.StatusCode != 0 && !reply.OK()
	if err != nil && !refused {
		return sockets.Unanswered(ctx, c.conn, dial.SpeaksHTTP1, err)
	}
	result := ping.Judge(reply.StatusCode, reply.Header, reply.Body, c.conn.Forwarded())
	if !result.Answered() {
		return result
	}
	result.Session = c
	result.Instance = c.conn.Instance
	if result.Fault != nil {
		return result
	}
	if result.Version == "" {
		result.Version = c.requestVersion(ctx)
	}
	// A connection through a command goes straight to the socket, so it shows a restart by itself.
	if c.config.FollowRestarts && !c.config.ThroughCommands {
		if c.events == nil {
			c.events = followEvents(ctx, c.config, c.address)
		}
		if c.events.unsupported.Load() {
			result.BlindSpot = "the server does not stream Docker's /events"
		}
	}
	return result
}

func (c *connection) requestVersion(ctx context.Context) string {
	if c.versionRequested || !c.client.KeepsAlive() {
		return c.version
	}
	c.versionRequested = true
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var server struct{ Version string }
	if reply, err := c.client.Version(ctx, &server); err == nil && reply.OK() {
		c.version = server.Version
	}
	return c.version
}

func (c *connection) Broken() bool {
	return c.replaced || c.conn.Replaced() || c.events != nil && c.events.ended.Load()
}

func (c *connection) Close() {
	c.client.Close()
	if c.events != nil {
		c.events.close()
	}
}

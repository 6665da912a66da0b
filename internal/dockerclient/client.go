// Package dockerclient is the one adapter to the Docker client. It runs the client over connections that are already open.
//
// The client alone takes any 200 for Docker's, limits no reply, traces its requests, ignores the
// context while it attaches, refuses old engines, and rejects a reply over one field that it cannot parse.
// This package closes those gaps.
package dockerclient

import (
	"errors"
	"net/http"
	"strings"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	nometrics "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	notraces "go.opentelemetry.io/otel/trace/noop"
)

// roundTripper sends one of the client's requests.
type roundTripper func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (send roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	// The client then pings with GET, whose reply has the server's error message.
	if request.Method == http.MethodHead && strings.HasSuffix(request.URL.Path, "/_ping") {
		return nil, errors.ErrUnsupported
	}
	return send(request)
}

// newClient returns a client whose requests go to send. base is a URL with their host and the start of their path.
//
// The client uses the server's API version, or its own newest if that is older. Its own negotiation
// would cost another ping, and would refuse an engine older than its minimum. While serverVersion
// is "", the paths have no version, since no one version suits every engine.
func newClient(base, serverVersion string, send roundTripper) (*client.Client, error) {
	_, host, _ := strings.Cut(base, "://")
	version := serverVersion
	if version == "" || versions.GreaterThan(version, client.MaxAPIVersion) {
		version = client.MaxAPIVersion
	}
	transport := send
	if serverVersion == "" {
		transport = func(request *http.Request) (*http.Response, error) {
			request.URL.Path = strings.Replace(request.URL.Path, "/v"+version+"/", "/", 1)
			return send(request)
		}
	}
	return client.New(
		client.WithHost("tcp://"+host),
		client.WithHTTPClient(&http.Client{Transport: transport}),
		client.WithAPIVersion(version),
		client.WithTraceOptions(
			otelhttp.WithFilter(func(*http.Request) bool { return false }),
			otelhttp.WithTracerProvider(notraces.NewTracerProvider()),
			otelhttp.WithMeterProvider(nometrics.NewMeterProvider()),
			otelhttp.WithPropagators(propagation.NewCompositeTextMapPropagator())))
}

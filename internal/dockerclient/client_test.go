package dockerclient

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/moby/moby/client"
)

// requested returns the requests that use makes with a client for the given server.
func requested(t *testing.T, serverVersion string, use func(*client.Client) error) (requests []string) {
	errNotSent := errors.New("not sent")
	docker, err := newClient("http://docker/base", serverVersion, func(request *http.Request) (*http.Response, error) {
		requests = append(requests, request.Method+" "+request.URL.Path)
		return nil, errNotSent
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := use(docker); !errors.Is(err, errNotSent) {
		t.Errorf("got %v, want the transport's error", err)
	}
	return requests
}

func TestAPathHasTheOlderOfTheTwoVersions(t *testing.T) {
	for server, prefix := range map[string]string{"": "", "1.9": "/v1.9", "1.41": "/v1.41", "1.100": "/v" + client.MaxAPIVersion} {
		got := requested(t, server, func(docker *client.Client) error {
			_, err := docker.Info(t.Context(), client.InfoOptions{})
			return err
		})
		if want := []string{"GET /base" + prefix + "/info"}; !slices.Equal(got, want) {
			t.Errorf("for the server %q: got %q, want %q", server, got, want)
		}
	}
}

func TestAPingIsOneGet(t *testing.T) {
	got := requested(t, "1.41", func(docker *client.Client) error {
		_, err := docker.Ping(t.Context(), client.PingOptions{})
		return err
	})
	if want := []string{"GET /base/_ping"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyA200WithAValidVersionIsDockers(t *testing.T) {
	for version, want := range map[string]bool{
		"1.41": true, "999.999": true,
		"": false, "1": false, "1.": false, ".41": false, "v1.41": false, "1.41.0": false, "1.0/../x": false, "1000.1000": false,
	} {
		header := http.Header{"Api-Version": {version}}
		if got := (Reply{StatusCode: http.StatusOK, Header: header}).OK(); got != want {
			t.Errorf("a 200 with the version %q: OK is %v", version, got)
		}
		if (Reply{StatusCode: http.StatusInternalServerError, Header: header}).OK() {
			t.Errorf("a 500 with the version %q is OK", version)
		}
	}
}

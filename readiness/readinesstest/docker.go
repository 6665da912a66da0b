package readinesstest

import (
	"cmp"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"path"
)

const dockerAPIVersion = "1.51"

func (d daemon) dockerServer() (serve func(net.Listener) error, stop func()) {
	server := &http.Server{Handler: d, ErrorLog: log.New(io.Discard, "", 0)}
	return server.Serve, func() { server.Close() }
}

func (d daemon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b, err := d.stall(r.Context())
	if err != nil {
		return
	}
	version := cmp.Or(b.Version, "28.5.2")
	w.Header().Set("Api-Version", dockerAPIVersion)
	if b.Name == "podman" {
		w.Header().Set("Libpod-Api-Version", version)
	} else {
		w.Header().Set("Server", "Docker/"+version+" (linux)")
	}
	code, body := http.StatusOK, map[string]string{"Version": version, "ApiVersion": dockerAPIVersion}
	switch request := path.Base(r.URL.Path); {
	case b.ServerError != "":
		code, body = http.StatusInternalServerError, map[string]string{"message": b.ServerError}
	case request == "_ping":
		_, _ = io.WriteString(w, "OK")
		return
	case request == "events":
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the request too
		<-r.Context().Done()
		return
	case request == "info":
		body = map[string]string{"ServerVersion": version, "CgroupDriver": b.CgroupDriver}
	case request != "version":
		code, body = http.StatusNotFound, map[string]string{"message": "page not found"}
	}
	writeJSON(w, code, body)
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
}

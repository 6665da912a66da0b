package readinesstest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
)

// engine serves the part of the Docker API that reaches into one node.
type engine struct {
	node *Node

	mu    sync.Mutex
	execs []*engineExec // by ID
}

type engineExec struct {
	argv     []string
	hasStdin bool
	exitCode *int // nil until it has ended
}

func serveEngine(n *Node) (stop func(), err error) {
	listener, err := net.Listen("unix", n.engine)
	if err != nil {
		return nil, err
	}
	e, routes := &engine{node: n}, http.NewServeMux()
	routes.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "OK") })
	routes.HandleFunc("GET /{version}/containers/"+n.name+"/json", e.inspect)
	routes.HandleFunc("GET /{version}/containers/"+n.name+"/logs", e.logs)
	routes.HandleFunc("POST /{version}/containers/"+n.name+"/exec", e.createExec)
	routes.HandleFunc("POST /{version}/exec/{id}/start", e.startExec)
	routes.HandleFunc("GET /{version}/exec/{id}/json", e.inspectExec)
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", dockerAPIVersion)
		routes.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }() // it ends with an error when stopped
	return func() { server.Close() }, nil
}

func (e *engine) inspect(w http.ResponseWriter, _ *http.Request) {
	run := e.node.current()
	state := &container.State{Status: container.StateRunning, StartedAt: run.startedAt.Format(time.RFC3339Nano)}
	if run.ctx.Err() != nil {
		state.Status, state.ExitCode = container.StateExited, 1
	}
	writeJSON(w, http.StatusOK, container.InspectResponse{
		ID: e.node.name, Name: "/" + e.node.name, State: state,
		Config: &container.Config{Tty: true, Labels: map[string]string{"io.x-k8s.kind.role": "control-plane"}},
	})
}

func (e *engine) logs(w http.ResponseWriter, r *http.Request) {
	run := e.node.current()
	printLine := func(at time.Time, line string) {
		if r.FormValue("timestamps") != "" {
			line = at.Format(time.RFC3339Nano) + " " + line
		}
		fmt.Fprint(w, line, "\r\n")
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the request too
	}
	// A real boot is never quiet for long.
	for printLine(time.Now(), "Starting systemd..."); r.FormValue("follow") != "" && time.Now().Before(run.bootedAt) && run.ctx.Err() == nil; {
		select {
		case <-time.After(min(time.Until(run.bootedAt), time.Second)):
			printLine(time.Now(), "A start job is running")
		case <-run.ctx.Done():
		case <-r.Context().Done():
			return
		}
	}
	if run.ctx.Err() != nil {
		printLine(time.Now(), context.Cause(run.ctx).Error())
	} else if !time.Now().Before(run.bootedAt) {
		printLine(run.bootedAt, "[  OK  ] Reached target multi-user.target - Multi-User System.")
	}
}

func (e *engine) createExec(w http.ResponseWriter, r *http.Request) {
	var request container.ExecCreateRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Cmd) == 0 {
		http.Error(w, "no command is given", http.StatusBadRequest)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	writeJSON(w, http.StatusCreated, container.ExecCreateResponse{ID: strconv.Itoa(len(e.execs))})
	e.execs = append(e.execs, &engineExec{argv: request.Cmd, hasStdin: request.AttachStdin})
}

// findExec answers 404 itself if it returns nil.
func (e *engine) findExec(w http.ResponseWriter, r *http.Request) *engineExec {
	e.mu.Lock()
	defer e.mu.Unlock()
	if id, err := strconv.Atoi(r.PathValue("id")); err == nil && id >= 0 && id < len(e.execs) {
		return e.execs[id]
	}
	http.NotFound(w, r)
	return nil
}

func (e *engine) startExec(w http.ResponseWriter, r *http.Request) {
	exec := e.findExec(w, r)
	if exec == nil {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // what follows it is stdin
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(e.node.current().ctx, func() { conn.Close() })()
	fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
	var stdin io.Reader = http.NoBody
	if exec.hasStdin {
		stdin = buffered
	}
	err = e.node.exec(context.Background(), exec.argv, stdin, frames{conn, stdcopy.Stdout}, frames{conn, stdcopy.Stderr})
	code := 0
	var withCode interface{ ExitCode() int }
	if errors.As(err, &withCode) {
		code = withCode.ExitCode()
	} else if err != nil {
		code = 1
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	exec.exitCode = &code
}

func (e *engine) inspectExec(w http.ResponseWriter, r *http.Request) {
	if exec := e.findExec(w, r); exec != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		writeJSON(w, http.StatusOK, container.ExecInspectResponse{Running: exec.exitCode == nil, ExitCode: exec.exitCode})
	}
}

// frames writes one stream of an exec that has no terminal.
type frames struct {
	w      io.Writer
	stream stdcopy.StdType
}

func (f frames) Write(p []byte) (int, error) {
	header := binary.BigEndian.AppendUint32([]byte{byte(f.stream), 0, 0, 0}, uint32(len(p)))
	_, err := f.w.Write(append(header, p...))
	return len(p), err
}

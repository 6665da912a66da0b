//go:build linux

package node

import (
	"context"
	"net"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestALongWaitSurveysOnlyWhenAFileHasChanged(t *testing.T) {
	dir := testenv.Dir(t)
	t.Setenv("HOME", dir)
	config := &Settings{CrictlPath: dir + "/crictl.yaml"}
	var surveyor Surveyor
	survey := func() (socket Socket, commands int) {
		counting := Remote(func(ctx context.Context, argv ...string) (Output, error) {
			commands++
			return Local{}.Run(ctx, argv...)
		})
		sockets, err := surveyor.Survey(t.Context(), counting, config, []string{dir + "/x.sock"})
		if err != nil {
			t.Fatal(err)
		}
		return sockets[0], commands
	}
	for range fullSurveys + 1 {
		survey()
	}
	if socket, commands := survey(); socket.Refusal == nil || commands != 1 {
		t.Errorf("with no change, got %+v from %d commands", socket, commands)
	}

	testenv.WriteFile(t, config.CrictlPath, "new")
	if _, commands := survey(); commands != 2 {
		t.Errorf("a new config took %d commands, want the short one and a survey", commands)
	}
	testenv.WriteFile(t, dir+"/.docker/config.json", `{"currentContext": "new"}`)
	if survey(); config.Latest().DockerContext != "new" {
		t.Errorf("a new Docker context was missed: %+v", config.Latest())
	}
	listener, err := net.Listen("unix", dir+"/x.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if socket, _ := survey(); socket.Refusal != nil {
		t.Errorf("a new socket was missed: %+v", socket)
	}
}

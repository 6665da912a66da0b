package promise

import (
	_ "embed"
	"net"
	"net/http"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

//go:embed install.sh
var installScript string

const (
	machineImage = "localhost/machine"
	machinePath  = "/usr/local/bin:/usr/sbin:/usr/bin"
)

// setUpWorkstation makes the lab a workstation that has every program, and returns the engine that runs the machines.
func setUpWorkstation(t *testing.T) *lab.Daemon {
	listener, err := net.Listen("tcp", registry)
	lab.Must(t, err)
	server := &http.Server{Handler: http.NotFoundHandler()}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	t.Cleanup(func() { server.Close() })

	for _, config := range kubeadmConfigs {
		lab.WriteFile(t, config.path, config.content)
	}
	dir := lab.Dir(t)
	lab.Run(t, "sh", "-c", installScript, "install.sh", lab.Cached(""), lab.Shared()+"/bin/runtimewait", dir)
	t.Setenv("PATH", machinePath)
	engine := lab.Dockerd(t).Start()
	lab.Run(t, engine.Docker("import", dir+"/image.tar", machineImage)...)
	return engine
}

package e2e

import (
	"os"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testca"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestDockerInDocker(t *testing.T) {
	certs := lab.Dir(t)
	ca := testca.New(t)
	client := certs + "/client"
	server := certs + "/server"
	ca.WriteFiles(server, "localhost", "docker")
	d := lab.Dockerd(t, "--host", "tcp://127.0.0.1:2376", "--tlsverify",
		"--tlscacert", server+"/ca.pem", "--tlscert", server+"/cert.pem", "--tlskey", server+"/key.pem")

	t.Run("certificates that are late, half written and reissued", func(t *testing.T) {
		t.Setenv("DOCKER_HOST", "tcp://localhost:2376")
		t.Setenv("DOCKER_TLS_VERIFY", "1")
		t.Setenv("DOCKER_CERT_PATH", client)
		w := startWait(t, "auto", readiness.WithoutFailFast())
		w.reaches(readiness.ReasonTLSNotReady, "ca.pem does not exist")
		lab.WriteFile(t, client+"/ca.pem", "-----BEGIN CERTIFICATE-----\nMIIB")
		w.reaches(readiness.ReasonTLSNotReady, "no complete certificate")
		testca.New(t).WriteFiles(client)
		w.reaches(readiness.ReasonConnectionRefused)
		d.Launch()
		w.reaches(readiness.ReasonTLSRejected, "not trusted")
		ca.WriteFiles(client)
		lab.Contains(t, w.endsReady().Source, "DOCKER_HOST")
		lab.Run(t, "docker", "version") // the CLI reads the same variables the same way
		givesUp(t, "tcp://127.0.0.1:2376", nil, readiness.ReasonTLSRejected, "is for localhost, docker, not for 127.0.0.1")
		givesUp(t, "tcp://localhost:2376", options(readiness.WithAPI(readiness.CRI)), readiness.ReasonWrongProtocol, "WithAPI(readiness.Docker)")
	})
	t.Run("flags", func(t *testing.T) {
		flags := []string{"--tlscacert", client + "/ca.pem", "--tlscert", client + "/cert.pem", "--tlskey", client + "/key.pem"}
		exits(t, 0, command(append(flags, "localhost:2376")...), "Ready: docker")
		exits(t, 0, command(append(flags, "--once", "localhost:2376", d.Socket)...), "docker.sock Ready")
		exits(t, 1, command("--once", "--tlscacert", client+"/ca.pem", "localhost:2376"), "TLSRejected", "rejected this client")
	})
	t.Run("a context's files", func(t *testing.T) {
		t.Setenv("DOCKER_CONFIG", lab.Dir(t))
		lab.Run(t, "docker", "context", "create", "dind", "--docker",
			os.Expand("host=tcp://localhost:2376,ca=$d/ca.pem,cert=$d/cert.pem,key=$d/key.pem", func(string) string { return client }))
		t.Setenv("DOCKER_CONTEXT", "dind")
		exits(t, 0, command(), `from Docker context "dind"`)
	})
	t.Run("plain HTTP", func(t *testing.T) {
		givesUp(t, "tcp://localhost:2376", nil, readiness.ReasonWrongProtocol, "speaks TLS", "DOCKER_TLS_VERIFY=1")
		t.Setenv("DOCKER_TLS_CERTDIR", certs)
		exits(t, 1, command("--once", "tcp://localhost:2375"), "ConnectionRefused",
			"DOCKER_HOST=tcp://localhost:2376 DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH="+client)
	})
}

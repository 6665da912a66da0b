package recipes

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/internal/testutil/testca"
	"github.com/runtimewait/runtimewait/test/lab"
)

// job returns the command line that runs a CI job's script in a repository that has a Dockerfile and the binary.
func job(t *testing.T, variables map[string]string, script string) []string {
	repository := lab.Dir(t)
	lab.WriteFile(t, repository+"/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	lab.Must(t, os.Symlink(lab.Shared()+"/bin", repository+"/tools"))
	argv := []string{"env", "--chdir", repository}
	for name, value := range variables {
		argv = append(argv, name+"="+value)
	}
	return append(argv, "sh", "-ec", script)
}

// launchLate starts a daemon that begins to listen a moment later.
func launchLate(d *lab.Daemon) {
	d.Argv = append([]string{"sh", "-c", `sleep 1; exec "$@"`, "sh"}, d.Argv...)
	d.Launch()
}

func tlsDockerd(t *testing.T, address string, ca *testca.CA) *lab.Daemon {
	certs := lab.Dir(t)
	ca.WriteFiles(certs, "docker")
	return lab.Dockerd(t, "--host", address, "--tlsverify", "--tlscacert", certs+"/ca.pem", "--tlscert", certs+"/cert.pem", "--tlskey", certs+"/key.pem")
}

func TestGitHubActions(t *testing.T) {
	const heading = "GitHub Actions"
	file := lab.Dir(t) + "/workflow.yml"
	lab.WriteFile(t, file, recipe(t, heading))
	lab.Run(t, lab.Cached("actionlint/env/bin/actionlint"), file)

	type workflow struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []struct{ Run string }
		}
	}
	build := yamlRecipe[workflow](t, heading).Jobs["build"]
	script := build.Steps[len(build.Steps)-1].Run
	run := job(t, build.Env, script)

	dind := lab.Dockerd(t, "--host", "tcp://127.0.0.1:2375", "--tls=false")
	launchLate(dind)
	lab.Contains(t, lab.Run(t, run...), "Ready: docker", "Successfully built")
	dind.Stop(syscall.SIGTERM)

	tlsDockerd(t, "tcp://127.0.0.1:2375", testca.New(t)).Start()
	fails(t, job(t, build.Env, impatient(script)), "WrongProtocol", "fix: turn TLS on")
}

func TestGitLab(t *testing.T) {
	type pipeline map[string]struct {
		Variables map[string]string
		Script    string
	}
	build := yamlRecipe[pipeline](t, "GitLab")["build"]
	// The lab has no /certs, but an /etc/hosts of its own.
	root := lab.Dir(t)
	for name, value := range build.Variables {
		if strings.HasPrefix(value, "/") {
			build.Variables[name] = root + value
		}
	}
	lab.Run(t, "sh", "-c", "echo 127.0.0.1 docker >>/etc/hosts")
	run := job(t, build.Variables, build.Script)
	clientCerts := build.Variables["DOCKER_TLS_CERTDIR"] + "/client"

	ca := testca.New(t)
	ca.WriteFiles(clientCerts)
	launchLate(tlsDockerd(t, "tcp://127.0.0.1:2376", ca))
	lab.Contains(t, lab.Run(t, run...), "Ready: docker", "Successfully built")

	testca.New(t).WriteFiles(clientCerts)
	fails(t, job(t, build.Variables, impatient(build.Script)), "TLSRejected", "fix: use the ca.pem")
}

package readiness_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestASettingThatAppearsDuringTheWaitIsFollowed(t *testing.T) {
	root := testenv.Root(t)
	w := startWait(t, "auto")
	w.reaches(readiness.ReasonSocketMissing, "well-known")
	testenv.WriteFile(t, root+"/etc/crictl.yaml", "runtime-endpoint: unix://"+root+crioSocket)
	w.reaches(readiness.ReasonSocketMissing, crioSocket)
	simulate(t, readiness.Containerd, behavior{Path: root + containerdSocket})
	simulate(t, readiness.CRI, behavior{Path: root + crioSocket, StartAfter: 500 * time.Millisecond})
	if s := w.endsReady(); s.Endpoint != "unix://"+root+crioSocket || s.Source != root+"/etc/crictl.yaml" {
		t.Errorf("got %+v", s)
	}
}

func TestAFileOrAContextThatIsNotThereYetIsAwaited(t *testing.T) {
	for variable, words := range map[string]string{"DOCKER_CONTEXT": `the Docker context "later"`, "CRI_CONFIG_FILE": "later"} {
		t.Run(variable, func(t *testing.T) {
			root := testenv.Root(t)
			simulate(t, readiness.Containerd, behavior{Path: root + containerdSocket})
			t.Setenv(variable, "later")
			if failure := fails(t, check(t, "auto"), readiness.ReasonSocketMissing, variable+" names "+words); failure.Permanent {
				t.Errorf("it is permanent: %v", &failure)
			}
		})
	}
}

func TestAWaitWithNoAPILastsWhileDockerIsStarting(t *testing.T) {
	root := testenv.Root(t)
	simulate(t, readiness.Containerd, behavior{Path: root + containerdSocket})
	docker := readinesstest.Start(t, readiness.Docker, behavior{Path: root + dockerSocket, Hang: true})
	must(t, check(t, "auto"))
	must(t, waitForRuntime(patient(t), "auto", readiness.WithAPI(readiness.CRI)))

	w := startWait(t, "auto")
	if s := w.reaches(readiness.ReasonNoAnswer, "is ready at unix://"+root+containerdSocket); s.Endpoint != "unix://"+root+dockerSocket {
		t.Errorf("got %+v", s)
	}
	docker.Set(behavior{})
	w.endsReady()

	docker.Stop()
	staleSocket(t, root+dockerSocket)
	must(t, waitForRuntime(patient(t), "auto"))
}

func TestKubeadmRefusesSeveralSockets(t *testing.T) {
	for name, c := range map[string]struct{ first, second behavior }{
		"both are ready":          {},
		"the first has no CRI":    {first: behavior{DisableCRI: true}},
		"the first is starting":   {first: behavior{InitFor: time.Hour}},
		"the second gives errors": {second: behavior{ServerError: "oops"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := testenv.Root(t)
			c.first.Path = root + containerdSocket
			c.second.Path = root + crioSocket
			first := readinesstest.Start(t, readiness.Containerd, c.first)
			second := readinesstest.Start(t, readiness.CRI, c.second)
			failure := fails(t, check(t, "auto", withCRISocket("")), readiness.ReasonSeveralRuntimes, containerdSocket, crioSocket, "--cri-socket")
			if !failure.Permanent {
				t.Error("it is not permanent")
			}

			first.Restart(behavior{})
			must(t, check(t, "auto", withCRISocket(first.Endpoint())))
			must(t, check(t, "auto", readiness.WithAPI(readiness.CRI)))
			second.Stop()
			staleSocket(t, c.second.Path)
			must(t, check(t, "auto", withCRISocket("")))
		})
	}
}

func TestOnlyTheSocketInANodesCrictlConfigCounts(t *testing.T) {
	testenv.NeedUnix(t)
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Files: map[string]string{"/etc/crictl.yaml": "runtime-endpoint: unix://" + crioSocket}})
	for endpoint, via := range map[string]readiness.Option{node.Endpoint(): readiness.WithDockerClient(node), "auto": readiness.WithExec("node", node.Exec)} {
		fails(t, check(t, endpoint, via), readiness.ReasonSocketMissing, crioSocket+" does not exist", "/etc/crictl.yaml")
	}
}

func TestAfterADeathTheDaemonHasToStayUp(t *testing.T) {
	t.Parallel()
	for name, api := range map[string]readiness.API{"CRI": readiness.Containerd, "Docker": readiness.Docker} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := testenv.Dir(t) + "/x.sock"
			staleSocket(t, path)
			w := startWait(t, path)
			w.reaches(readiness.ReasonConnectionRefused)
			must(t, os.Remove(path))
			began := time.Now()
			simulate(t, api, behavior{Path: path})
			w.reaches(readiness.ReasonUnstable, "1s")
			w.endsReady()
			if waited := time.Since(began); waited < time.Second {
				t.Errorf("it was ready after %s", waited)
			}
		})
	}
}

func TestASettingThatChangesDuringASilenceIsFollowed(t *testing.T) {
	root := testenv.Root(t)
	asked := make(chan struct{}, 1)
	answer := make(chan struct{})
	silent := serveHTTP(t, "unix", func(w http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-answer
		answerPing(w, r)
	})
	meta := fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", root, sha256.Sum256([]byte("mine")))
	name := func(host string) {
		testenv.WriteFile(t, meta, fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, host))
	}
	name(silent)
	t.Setenv("DOCKER_CONTEXT", "mine")

	w := startWait(t, "auto", unhurried)
	<-asked
	name("unix://" + root + "/other.sock")
	time.Sleep(200 * time.Millisecond)
	close(answer)
	w.reaches(readiness.ReasonSocketMissing, "other.sock")
}

func TestAVariableThatIsSetForALaterCallDoesNotRedirectAWait(t *testing.T) {
	root := testenv.Root(t)
	t.Setenv("DOCKER_HOST", "unix://"+root+"/late.sock")
	w := startWait(t, "auto")
	w.reaches(readiness.ReasonSocketMissing)
	t.Setenv("DOCKER_HOST", simulate(t, readiness.Docker, behavior{}))
	simulate(t, readiness.Docker, behavior{Path: root + "/late.sock", StartAfter: 500 * time.Millisecond})
	if s := w.endsReady(); s.Endpoint != "unix://"+root+"/late.sock" {
		t.Errorf("got %+v", s)
	}
}

func TestKubeadmsOtherSocketsThroughADialerThatCannotSayWhy(t *testing.T) {
	t.Parallel()
	live := pathOf(simulate(t, readiness.Containerd, behavior{}))
	hangsUp := pathOf(serveRaw(t, "unix", func(net.Conn) {}))
	for name, absent := range map[string]func() (net.Conn, error){
		"an ssh client": func() (net.Conn, error) { return nil, errors.New("ssh: rejected: connect failed (open failed)") },
		"a forwarder":   func() (net.Conn, error) { return net.Dial("unix", hangsUp) },
	} {
		dialer := readiness.WithDialer(func(_ context.Context, _, address string) (net.Conn, error) {
			if address == containerdSocket {
				return net.Dial("unix", live)
			}
			return absent()
		})
		if err := check(t, "auto", dialer, withCRISocket("")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyKubeadmMindsASlowAnswer(t *testing.T) {
	t.Parallel()
	slow := simulate(t, readiness.Containerd, behavior{Delay: 2100 * time.Millisecond})
	must(t, check(t, slow))
	fails(t, check(t, "auto", withCRISocket(slow)), readiness.ReasonNoAnswer, "not within the 2s that kubeadm allows")
}

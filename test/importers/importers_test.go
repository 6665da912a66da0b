package importers

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	olddocker "github.com/docker/docker/client"
	newdocker "github.com/moby/moby/client"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// newMachine returns one, and a fake API server that has it.
func newMachine(endpoint string) (*Machine, client.Client) {
	machine := &Machine{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
	machine.Spec.Endpoint = endpoint
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, machine)
	return machine, fake.NewClientBuilder().WithScheme(scheme).WithObjects(machine).WithStatusSubresource(machine).Build()
}

func TestWatchingReconciler(t *testing.T) {
	containerd := lab.Containerd(t, lab.Containerd2, "")
	machine, api := newMachine(containerd.Endpoint())
	r := &watchingReconciler{client: api}
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(machine)}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer context.AfterFunc(lab.Context(t), queue.ShutDown)()
	lab.Must(t, source.Source(r).Start(t.Context(), queue))
	queue.Add(request)

	// Only the watch refills the queue.
	becomes := func(reason string) {
		t.Helper()
		for len(machine.Status.Conditions) == 0 || machine.Status.Conditions[0].Reason != reason {
			request, shutDown := queue.Get()
			if shutDown {
				t.Fatalf("the condition never became %s: %+v", reason, machine.Status.Conditions)
			}
			_, err := r.Reconcile(t.Context(), request)
			lab.Must(t, err)
			queue.Done(request)
			lab.Must(t, api.Get(t.Context(), request.NamespacedName, machine))
		}
	}
	becomes("SocketMissing")
	containerd.Start()
	becomes("Ready")
	containerd.Stop(syscall.SIGKILL)
	becomes("ConnectionRefused")

	lab.Must(t, api.Delete(t.Context(), machine))
	if _, err := r.Reconcile(t.Context(), request); err != nil || len(r.watches) > 0 {
		t.Errorf("a deleted machine leaves %d watches and %v", len(r.watches), err)
	}
}

func TestReconciler(t *testing.T) {
	containerd := lab.Containerd(t, lab.Containerd2, `disabled_plugins = ["io.containerd.grpc.v1.cri"]`)
	machine, api := newMachine(containerd.Endpoint())
	r := &machineReconciler{api}

	reconciles := func(status metav1.ConditionStatus, reason string, requeue time.Duration) {
		t.Helper()
		key := client.ObjectKeyFromObject(machine)
		result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		lab.Must(t, err)
		lab.Must(t, r.client.Get(t.Context(), key, machine))
		lab.Must(t, validation.ValidateConditions(machine.Status.Conditions, nil).ToAggregate())
		if got := machine.Status.Conditions[0]; got.Status != status || got.Reason != reason || result.RequeueAfter != requeue {
			t.Errorf("got %+v and %+v", got, result)
		}
	}
	reconciles(metav1.ConditionFalse, "SocketMissing", time.Second)
	containerd.Start()
	reconciles(metav1.ConditionFalse, "CRIDisabled", time.Minute)
	containerd.Stop(syscall.SIGTERM)
	containerd.Configure("")
	containerd.Start()
	reconciles(metav1.ConditionTrue, "Ready", 0)
}

func TestOnANode(t *testing.T) {
	engine := lab.StartEngine(t)

	t.Run("both Docker clients", func(t *testing.T) {
		old, err := olddocker.NewClientWithOpts(olddocker.WithHost(engine.Endpoint()))
		lab.Must(t, err)
		current, err := newdocker.New(newdocker.WithHost(engine.Endpoint()))
		lab.Must(t, err)
		for _, docker := range []readiness.DockerClient{old, current} {
			node := engine.Create(t).Start()
			os.Setenv("DOCKER_HOST", "unix:///run/not-the-clients.sock")
			waitErr := waitForNode(t.Context(), docker, node.Name)
			status, _ := readiness.Check(t.Context(), "auto", readiness.WithDockerClient(docker))
			os.Setenv("DOCKER_HOST", engine.Endpoint())
			if waitErr != nil || !status.Ready || status.Endpoint != engine.Endpoint() {
				t.Errorf("%T: %v, %+v", docker, waitErr, status)
			}
			node.Sh("crictl --max-retries=0 --timeout=1m ps")
		}
	})

	t.Run("kind and Gomega", func(t *testing.T) {
		container := engine.Create(t, "--label", "io.x-k8s.kind.cluster=lab", "--label", "io.x-k8s.kind.role=worker").Start()
		lab.Run(t, "runtimewait", container.Endpoint())
		if _, code := lab.Try("docker", "exec", "--privileged", container.Name, "true"); code != 0 {
			// kind always asks for that, which fails on a machine that lacks any one capability.
			bin := lab.Dir(t)
			lab.WriteFile(t, bin+"/docker", "#!/bin/sh\n[ \"$1 $2\" != 'exec --privileged' ] || { shift 2; set -- exec \"$@\"; }\nexec /usr/bin/docker \"$@\"\n")
			lab.Must(t, os.Chmod(bin+"/docker", 0o755))
			t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		}
		all, err := cluster.NewProvider(cluster.ProviderWithDocker()).ListNodes("lab")
		lab.Must(t, err)
		node := all[0]
		ctx := lab.Context(t)
		g := gomega.NewWithT(t)

		container.StopContainerd()
		_, err = readiness.Check(ctx, "auto", readiness.WithAPI(readiness.CRI), through(node))
		g.Expect(err).To(gomega.MatchError(os.ErrNotExist))
		container.Sh("systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl start containerd")

		g.Eventually(ctx, func(ctx context.Context) (readiness.Status, error) {
			return readiness.Check(ctx, "auto", readiness.WithAPI(readiness.CRI), through(node))
		}).Should(gomega.HaveField("Runtime", "containerd"))
	})
}

func TestTheManualsGoIsCompiled(t *testing.T) {
	read := func(patterns ...string) (all string) {
		for _, pattern := range patterns {
			paths, _ := filepath.Glob(filepath.Join(lab.Checkout(), pattern))
			for _, path := range paths {
				content, err := os.ReadFile(path)
				lab.Must(t, err)
				all += string(content)
			}
		}
		return all
	}
	unindented := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	compiled := unindented(read("examples/*/*.go", "test/capd/*.go", "test/importers/*.go", "test/e2e/*.go", "test/release/testdata/*.go"))
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("README.md", "docs/*.md"), -1)
	for _, snippet := range snippets {
		if !strings.Contains(compiled, unindented(snippet[1])) {
			t.Errorf("this is in no compiled file:\n%s", snippet[1])
		}
	}
	if len(snippets) == 0 {
		t.Error("the manual has no Go")
	}
}

package importers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/runtimewait/runtimewait/readiness"
)

// watchingReconciler is requeued by each change of a machine's runtime, and never polls.
type watchingReconciler struct {
	client client.Client
	// These two come from Start.
	ctx   context.Context
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu      sync.Mutex
	watches map[reconcile.Request]*runtimeWatch
}

type runtimeWatch struct {
	stop   context.CancelFunc
	status readiness.Status
}

// Start makes the reconciler a source, for the controller builder's WatchesRawSource.
func (r *watchingReconciler) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.ctx = ctx
	r.queue = queue
	r.watches = map[reconcile.Request]*runtimeWatch{}
	return nil
}

// latest returns the machine's last status, and starts to watch it if nothing does yet.
func (r *watchingReconciler) latest(request reconcile.Request, endpoint string) readiness.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	if watch := r.watches[request]; watch != nil {
		return watch.status
	}
	ctx, stop := context.WithCancel(r.ctx)
	watch := &runtimeWatch{stop: stop}
	r.watches[request] = watch
	go func() {
		for status := range readiness.Watch(ctx, endpoint, readiness.WithAPI(readiness.CRI)) {
			r.mu.Lock()
			watch.status = status
			r.mu.Unlock()
			r.queue.Add(request)
		}
	}()
	return readiness.Status{}
}

func (r *watchingReconciler) forget(request reconcile.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if watch := r.watches[request]; watch != nil {
		watch.stop()
		delete(r.watches, request)
	}
}

func (r *watchingReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var machine Machine
	if err := r.client.Get(ctx, request.NamespacedName, &machine); err != nil {
		r.forget(request)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	status := r.latest(request, machine.Spec.Endpoint)
	if status.Reason == "" {
		return reconcile.Result{}, nil // the first state will requeue it
	}
	condition := metav1.Condition{Type: "RuntimeReady", Status: metav1.ConditionTrue, Reason: string(status.Reason)}
	if !status.Ready {
		condition.Status, condition.Message = metav1.ConditionFalse, status.Message+"; "+status.Hint
	}
	meta.SetStatusCondition(&machine.Status.Conditions, condition)
	return reconcile.Result{}, r.client.Status().Update(ctx, &machine)
}

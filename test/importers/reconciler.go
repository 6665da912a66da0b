package importers

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/runtimewait/runtimewait/readiness"
)

type machineReconciler struct{ client client.Client }

func (r *machineReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var machine Machine
	if err := r.client.Get(ctx, request.NamespacedName, &machine); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	status, err := readiness.Check(ctx, machine.Spec.Endpoint, readiness.WithAPI(readiness.CRI))
	condition := metav1.Condition{Type: "RuntimeReady", Status: metav1.ConditionTrue, Reason: string(status.Reason)}
	var result reconcile.Result
	if failure := new(readiness.Error); errors.As(err, &failure) {
		condition.Status = metav1.ConditionFalse
		condition.Message = err.Error()
		result.RequeueAfter = time.Second
		if failure.Permanent {
			result.RequeueAfter = time.Minute
		}
	}
	meta.SetStatusCondition(&machine.Status.Conditions, condition)
	return result, r.client.Status().Update(ctx, &machine)
}

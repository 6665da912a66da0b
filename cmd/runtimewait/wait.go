package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// result is all that a run found.
type result struct {
	runtimes []runtimeResult
	// err decides the exit code. It is nil only if all is well.
	err *readiness.Error
}

type runtimeResult struct {
	status   readiness.Status
	findings []preflight.Finding
	// failure is from Check or Preflight.
	failure *readiness.Error
}

func wait(ctx context.Context, s *settings, stderr io.Writer) result {
	// A context that is done validates and names the endpoints, and dials nothing.
	done, cancel := context.WithCancel(ctx)
	cancel()
	r := resultOf(readiness.WaitForAll(done, s.endpoints, s.options(true)...))
	if isInvalid(r.err.Status) {
		return r
	}

	progress := newProgress(stderr, s, r.runtimes)
	if s.once {
		r.forEach(s, func(runtime *runtimeResult, endpoint string, opts []readiness.Option) (err error) {
			if runtime.status, err = readiness.Check(ctx, endpoint, opts...); err == nil {
				progress.update(runtime.status)
			}
			return err
		})
	} else {
		opts := append(s.options(true), readiness.WithStableFor(s.stableFor), readiness.WithProgress(progress.update))
		r = resultOf(readiness.WaitForAll(ctx, s.endpoints, opts...))
	}
	progress.finish()

	if s.preflight && r.err == nil {
		r.forEach(s, func(runtime *runtimeResult, endpoint string, opts []readiness.Option) error {
			report, err := readiness.Preflight(ctx, endpoint, s.checks, opts...)
			runtime.findings = report.Findings
			if failure := asError(err); failure != nil && failure.Status.Reason != readiness.ReasonPreflightFailed {
				runtime.status = failure.Status
			}
			return err
		})
	}
	return r
}

func resultOf(statuses []readiness.Status, err error) result {
	r := result{err: asError(err)}
	for _, status := range statuses {
		r.runtimes = append(r.runtimes, runtimeResult{status: status})
	}
	return r
}

// forEach asks about the endpoints side by side, and keeps the first failure in their order.
func (r *result) forEach(s *settings, ask func(*runtimeResult, string, []readiness.Option) error) {
	const maxInFlight = 32
	seats := make(chan struct{}, maxInFlight)
	var group sync.WaitGroup
	for i, spelled := range s.endpoints {
		seats <- struct{}{}
		group.Go(func() {
			r.runtimes[i].failure = asError(ask(&r.runtimes[i], spelled, s.options(endpoint.MayUseTLS(spelled))))
			<-seats
		})
	}
	group.Wait()
	r.err = nil
	for _, runtime := range r.runtimes {
		r.err = cmp.Or(r.err, runtime.failure)
	}
}

func asError(err error) *readiness.Error {
	var failure *readiness.Error
	errors.As(err, &failure)
	return failure
}

// Package testtrace fails a test whose code logs, or uses the program's OpenTelemetry set-up.
package testtrace

import (
	"context"
	"log"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Forbid replaces the global logger, tracer provider and propagator, so the test cannot run in parallel.
// The context is that of a caller who is being traced.
func Forbid(t *testing.T) context.Context {
	output := log.Writer()
	log.SetOutput(logger{t})
	otel.SetTracerProvider(provider{t: t})
	otel.SetTextMapPropagator(propagator{t: t})
	t.Cleanup(func() {
		log.SetOutput(output)
		otel.SetTracerProvider(noop.NewTracerProvider())
		otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	})
	return trace.ContextWithSpan(t.Context(), span{t: t})
}

type logger struct{ t *testing.T }

func (l logger) Write(p []byte) (int, error) {
	l.t.Errorf("this was logged: %s", p)
	return len(p), nil
}

type provider struct {
	noop.TracerProvider
	t *testing.T
}

func (p provider) Tracer(string, ...trace.TracerOption) trace.Tracer { return tracer{t: p.t} }

type tracer struct {
	noop.Tracer
	t *testing.T
}

func (r tracer) Start(ctx context.Context, name string, _ ...trace.SpanStartOption) (context.Context, trace.Span) {
	r.t.Errorf("the span %q was started", name)
	return ctx, noop.Span{}
}

type span struct {
	noop.Span
	t *testing.T
}

func (s span) TracerProvider() trace.TracerProvider { return provider{t: s.t} }

func (span) SpanContext() trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled})
}

type propagator struct {
	propagation.TraceContext
	t *testing.T
}

func (p propagator) Inject(context.Context, propagation.TextMapCarrier) {
	p.t.Error("trace headers were added to a request")
}

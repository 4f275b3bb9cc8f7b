// Package telemetry ties the log lines of a request, and of the work that it started, to one trace.
//
// Spans are written to the log too. That needs no collector, and leaves nothing
// to flush before a Lambda function is frozen.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// NewLogger returns a logger that adds the ids of the context's span to each line.
func NewLogger(handler slog.Handler) *slog.Logger { return slog.New(tracedHandler{handler}) }

type tracedHandler struct{ slog.Handler }

func (h tracedHandler) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("traceId", span.TraceID().String()), slog.String("spanId", span.SpanID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h tracedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return tracedHandler{h.Handler.WithAttrs(attrs)}
}

func (h tracedHandler) WithGroup(name string) slog.Handler {
	return tracedHandler{h.Handler.WithGroup(name)}
}

// NewTracer returns a tracer that logs each span at level as it ends. The logger should be one from NewLogger.
func NewTracer(log *slog.Logger, level slog.Level) trace.Tracer {
	sampler := sdktrace.AlwaysSample()
	if !log.Enabled(context.Background(), level) {
		sampler = sdktrace.NeverSample() // spans still have their ids
	}
	return sdktrace.NewTracerProvider(
		sdktrace.WithSampler(sampler),
		sdktrace.WithSyncer(spanLogger{log: log, level: level}),
	).Tracer("perch")
}

type spanLogger struct {
	log   *slog.Logger
	level slog.Level
}

func (s spanLogger) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		attrs := []slog.Attr{
			slog.String("span", span.Name()),
			slog.Int64("millis", span.EndTime().Sub(span.StartTime()).Milliseconds()),
		}
		if parent := span.Parent(); parent.IsValid() {
			attrs = append(attrs, slog.String("parentSpanId", parent.SpanID().String()))
		}
		for _, attribute := range span.Attributes() {
			attrs = append(attrs, slog.Any(string(attribute.Key), attribute.Value.AsInterface()))
		}
		s.log.LogAttrs(trace.ContextWithSpanContext(ctx, span.SpanContext()), s.level, "span", attrs...)
	}
	return nil
}

func (spanLogger) Shutdown(context.Context) error { return nil }

const traceparent = "traceparent"

// Save returns the context's span as a W3C traceparent, for Resume in another process.
func Save(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparent]
}

// Resume makes what Save returned the parent of the spans that follow.
func Resume(ctx context.Context, saved string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent: saved})
}

var amazonRoot = regexp.MustCompile(`Root=1-([0-9a-f]{8})-([0-9a-f]{8})([0-9a-f]{16})`)

// FromHeader continues the caller's trace or, failing that, the one that API Gateway began.
func FromHeader(ctx context.Context, header http.Header) context.Context {
	if saved := header.Get("Traceparent"); saved != "" {
		return Resume(ctx, saved)
	}
	if root := amazonRoot.FindStringSubmatch(header.Get("X-Amzn-Trace-Id")); root != nil {
		// The header names no span, so the end of its id stands in for one.
		return Resume(ctx, "00-"+root[1]+root[2]+root[3]+"-"+root[3]+"-01")
	}
	return ctx
}

// TraceID returns the id of the context's trace, or "".
func TraceID(ctx context.Context) string {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

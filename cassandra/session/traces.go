package session

import (
	"context"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/internal/ground/telemetry"
)

// statementSpans adds each statement to the trace of its context, without its values.
type statementSpans struct{}

func (statementSpans) ObserveQuery(ctx context.Context, q gocql.ObservedQuery) {
	if origin := telemetry.OriginOf(ctx); origin != (telemetry.Origin{}) {
		operation, _, _ := strings.Cut(q.Statement, " ")
		origin.Statement(telemetry.Statement{
			Operation: operation, Text: q.Statement,
			Node: q.Host.ConnectAddress().String(), Port: q.Host.Port(), Start: q.Start, Err: q.Err,
		})
	}
}

func (statementSpans) ObserveBatch(ctx context.Context, b gocql.ObservedBatch) {
	if origin := telemetry.OriginOf(ctx); origin != (telemetry.Origin{}) {
		origin.Statement(telemetry.Statement{
			Operation: "BATCH", Text: strings.Join(slices.Compact(slices.Sorted(slices.Values(b.Statements))), "; "), Size: len(b.Statements),
			Node: b.Host.ConnectAddress().String(), Port: b.Host.Port(), Start: b.Start, Err: b.Err,
		})
	}
}

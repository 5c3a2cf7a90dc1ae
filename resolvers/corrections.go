package resolvers

import (
	"context"
	"time"

	"viewcount/graph"
	"viewcount/resolvers/loaders"
	"viewcount/resolvers/scalar"
	"viewcount/views/audit"
	"viewcount/views/correct"
)

func (m mutation) ClearViews(ctx context.Context, serviceID, contentID string, episodeID *string, from, to *time.Time, reason, idempotencyKey string, where []*scalar.Tag, above *int32, dryRun bool) (*graph.Correction, error) {
	req := correct.Clearing{
		Service: serviceID, Content: contentID, Episode: episodeID, From: from, To: to, Where: scalar.Tags(where), DryRun: dryRun,
		Reason: reason, IdempotencyKey: idempotencyKey,
	}
	if above != nil {
		req.Above = new(int64(*above))
	}
	return corrected(m.domain.Corrector.Clear(callerOf(ctx), req))
}

func (m mutation) RevertCorrection(ctx context.Context, serviceID, id, reason, idempotencyKey string) (*graph.Correction, error) {
	return corrected(m.domain.Corrector.Revert(ctx, callerOf(ctx), correct.Reversal{Service: serviceID, ID: id, Reason: reason, IdempotencyKey: idempotencyKey}))
}

func (m mutation) CloseStatement(ctx context.Context, serviceID, name string, from, to time.Time) (*loaders.Statement, error) {
	return loaders.CloseStatement(ctx, serviceID, name, from, to)
}

func (m mutation) MoveEpisode(ctx context.Context, serviceID string, from, to scalar.EpisodeKey, reason, idempotencyKey string) (*graph.Correction, error) {
	return corrected(m.domain.Corrector.Move(callerOf(ctx), correct.Move{
		Service: serviceID, From: from.Key(), To: to.Key(), Reason: reason, IdempotencyKey: idempotencyKey,
	}))
}

func (m mutation) SetHidden(ctx context.Context, serviceID, contentID string, hidden bool, reason string) (*graph.Correction, error) {
	return corrected(m.domain.Corrector.SetHidden(callerOf(ctx), serviceID, contentID, hidden, reason))
}

const correctionCursor = "correction"

func (q query) Corrections(ctx context.Context, serviceID string, contentID *string, first int32, after *string) (*graph.CorrectionConnection, error) {
	last, err := scalar.ParseCursor(correctionCursor, after)
	if err != nil || after != nil && !audit.IsID(last) {
		return nil, scalar.ErrCursor
	}
	records, err := q.domain.Corrector.List(ctx, callerOf(ctx), serviceID, contentID, last, int(first)+1)
	if err != nil {
		return nil, err
	}
	page := &graph.CorrectionConnection{}
	for _, r := range records[:min(len(records), int(first))] {
		edge := &graph.CorrectionEdge{Cursor: scalar.Cursor(correctionCursor, r.ID), Node: correctionOf(r)}
		page.Edges, page.Nodes = append(page.Edges, edge), append(page.Nodes, edge.Node)
	}
	page.PageInfo = loaders.NewPageInfo(len(page.Edges), func(i int) string { return page.Edges[i].Cursor }, after, len(records) > int(first))
	return page, nil
}

func corrected(r audit.Record, err error) (*graph.Correction, error) {
	if err != nil {
		return nil, err
	}
	return correctionOf(r), nil
}

func correctionOf(r audit.Record) *graph.Correction {
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	return &graph.Correction{
		At: r.At.UTC().Truncate(time.Millisecond), Kind: string(r.Kind), Actor: r.Actor, Reason: orNull(r.Reason), Views: r.Views,
		ContentID: orNull(r.Key.Content), EpisodeID: orNull(r.Key.Episode),
		ToContentID: orNull(r.Target.Content), ToEpisodeID: orNull(r.Target.Episode), From: r.From, To: r.To,
		ID: orNull(r.ID), Reverts: orNull(r.Reverts), RevertedBy: orNull(r.RevertedBy),
	}
}

package reader

import (
	"context"
	"slices"

	"viewcount/views"
	"viewcount/views/access"
)

const (
	// exportPage is how many totals an export holds at a time. Each page reads every day of history
	// once, so pages are large.
	exportPage = 20_000
	// exportFrame is the most rows that it hands over at a time.
	exportFrame = 1000
)

// An export is one call of [Reader.Export].
type export struct {
	*Reader
	views.Export
	scope  access.Scope
	span   *Span // nil for all time
	emit   func(views.Frame) error
	frame  views.Frame
	tagged bool // its rows may have tags
}

// Export emits what is asked for, as far as the caller's token covers it, and leaves out whatever has a
// count of 0 and no history. The same data gives the same rows in the same order, on any store.
// It is no snapshot: each total is as it stood at some moment of the call. It waits for open writes
// and for an unfinished correction, and fails if a new one comes meanwhile.
// emit must not keep the frame's rows.
func (r *Reader) Export(ctx context.Context, caller access.Caller, what views.Export, emit func(views.Frame) error) (err error) {
	e := &export{Reader: r, Export: what, emit: func(f views.Frame) error {
		scope, err := r.policy.ExportScope(caller, f.Service) // a token may end meanwhile, or a content leave its groups
		if err != nil {
			return err
		}
		if slices.ContainsFunc(f.Rows, func(row views.Row) bool { return !scope.Covers(f.Service, row.Key) }) {
			return views.Errorf(views.Forbidden, "a content has left the token's groups since the export began; export again")
		}
		return emit(f)
	}}
	if e.scope, err = r.policy.ExportScope(caller, what.Service); err != nil {
		return err
	}
	if err := what.Check(); err != nil {
		return err
	}
	if what.ByContent && e.scope.Episodes != nil {
		return views.Errorf(views.Forbidden, "the token is out of scope: it is confined to some episodes, so it exports --by episode only")
	}
	if what.Spanned() {
		if e.span, err = r.NewSpan(what.From, what.To); err != nil {
			return err
		}
	}

	ctx = access.WithCaller(ctx, caller)
	services := e.scope.Services
	if what.Service != "" {
		services = []string{what.Service}
	} else if services == nil {
		if services, err = r.store.Services(ctx); err != nil {
			return err
		}
	}
	pages := e.episodePages
	if what.ByContent {
		pages = e.contentPages
	}
	services = validIDs(slices.Sorted(slices.Values(services)))
	if what.History && len(services) > 0 {
		if err := e.nameTags(ctx, services); err != nil {
			return err
		}
	}
	for _, e.frame.Service = range services {
		if e.scope, err = r.policy.ExportScope(caller, e.frame.Service); err != nil {
			return err
		}
		counted, err := r.jobs.Settle(ctx, e.frame.Service, e.scope.Contents)
		if err == nil {
			err = pages(ctx)
		}
		if err == nil {
			err = e.flush()
		}
		if err == nil {
			err = r.jobs.Unchanged(ctx, e.frame.Service, counted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// validIDs copies the ids that a store may be asked for. A token's lists can hold any text.
func validIDs(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return views.CheckID("", id) != nil })
}

func (e *export) add(row views.Row) error {
	if e.frame.Rows = append(e.frame.Rows, row); len(e.frame.Rows) < exportFrame {
		return nil
	}
	return e.flush()
}

func (e *export) flush() error {
	frame := e.frame
	if e.frame.Rows = frame.Rows[:0]; len(frame.Rows) == 0 {
		return nil
	}
	return e.emit(frame)
}

// episodePages goes through the service's episodes in descending order of key.
func (e *export) episodePages(ctx context.Context) error {
	contents := []string{""}
	if e.scope.Contents != nil {
		contents = validIDs(e.scope.Contents)
	}
	for _, content := range slices.Backward(contents) {
		for after, more := (views.Key{}), true; more; {
			page, err := e.Scan(ctx, e.frame.Service, content, after, exportPage)
			if err != nil {
				return err
			}
			if len(page) == exportPage {
				after = page[exportPage-1].Key
			}
			more = len(page) == exportPage && after != views.Key{}
			page = slices.DeleteFunc(page, func(c views.Count) bool { return !e.scope.Covers(e.frame.Service, c.Key) })
			if err := e.addPage(ctx, page); err != nil {
				return err
			}
		}
	}
	return nil
}

// contentPages goes through the service's contents in ascending order of id.
func (e *export) contentPages(ctx context.Context) error {
	if e.scope.Contents != nil {
		return e.addContents(ctx, validIDs(e.scope.Contents))
	}
	for after := ""; ; {
		page, more, err := e.Contents(ctx, e.frame.Service, "", after, exportFrame)
		if err == nil {
			err = e.addCounts(ctx, page)
		}
		if err != nil || !more {
			return err
		}
		after = page[len(page)-1].Content
	}
}

func (e *export) addContents(ctx context.Context, contents []string) error {
	for ids := range slices.Chunk(contents, sumsPerRead) {
		totals, err := e.Totals(ctx, e.frame.Service, ids)
		if err != nil {
			return err
		}
		page := make([]views.Count, len(ids))
		for i, id := range ids {
			page[i] = views.Count{Key: views.Key{Content: id}, Views: totals[i]}
		}
		if err := e.addPage(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (e *export) addPage(ctx context.Context, page []views.Count) (err error) {
	if e.History && len(page) > 0 {
		return e.addHistory(ctx, page)
	}
	if page, err = e.withoutCleared(ctx, e.frame.Service, page); err != nil {
		return err
	}
	return e.addCounts(ctx, page)
}

// addCounts adds a row for each count: the count itself, or else what the API gives as its views in the span.
func (e *export) addCounts(ctx context.Context, page []views.Count) error {
	if e.span != nil && len(page) > 0 {
		keys := make([]views.Key, len(page))
		for i, c := range page {
			keys[i] = c.Key
		}
		// A page's episodes are neighbours, so one read covers them however many contents they are in.
		of := views.Selection{Grain: views.ByEpisode, Span: views.Span{Low: keys[len(keys)-1], High: keys[0]}}
		if e.ByContent {
			of = views.Selection{Grain: views.ByContent, Contents: contentsOf(keys)}
		}
		sums, err := e.span.read(ctx, e.frame.Service, keys, of)
		if err != nil {
			return err
		}
		for i := range page {
			page[i].Views = sums[i]
		}
	}
	for _, c := range page {
		if err := e.add(views.Row{Key: c.Key, Views: c.Views}); err != nil {
			return err
		}
	}
	return nil
}

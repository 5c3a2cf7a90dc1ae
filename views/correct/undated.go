package correct

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"viewcount/views"
	"viewcount/views/job"
)

const (
	// A content's episodes are read a page at a time, sized so that its views wait for about pageTime.
	firstPage, smallestPage, largestPage = 256, 16, 16_384
	pageTime                             = 500 * time.Millisecond
)

// EachUndated yields the undated views of an episode, or of each of a content's: those that were imported
// without a date or have expired. They are its count less its history. No store reads both in one step, and
// a view on its way to either would pass for an undated one, so the content stands still meanwhile.
func EachUndated(ctx context.Context, jobs *job.Engine, store Store, service string, of views.Key, kept views.Intervals, yield func(views.Delta) error) error {
	size := firstPage
	for after, more := (views.Key{}), true; more; {
		var page []views.Count
		var undated map[views.Key]int64
		err := jobs.ReadStill(ctx, service, episodesOf(of), func(ctx context.Context) (err error) {
			start, selected := jobs.Now(), episodesOf(of)
			if page, more, err = readCounts(ctx, store, service, of, after, size); err != nil {
				return err
			}
			if of.Episode == "" {
				selected = views.Selection{Grain: views.ByEpisode, Span: spanOf(of.Content, after, page, more)}
			}
			undated = map[views.Key]int64{}
			for _, c := range page {
				undated[c.Key] = c.Views
			}
			err = store.Sums(ctx, service, selected, kept, func(k views.Key, _ int, n int64) { undated[k] -= n })
			delete(undated, after)
			if took := jobs.Now().Sub(start); took > pageTime {
				size = max(size/4, smallestPage)
			} else if took < pageTime/2 {
				size = min(size*2, largestPage)
			}
			return err
		})
		for _, k := range slices.SortedFunc(maps.Keys(undated), views.Key.Compare) {
			if err == nil && undated[k] != 0 {
				err = yield(views.Delta{Key: k, By: undated[k], Slot: views.Undated})
			}
		}
		if err != nil {
			return err
		}
		if more {
			after = page[len(page)-1].Key
		}
	}
	return nil
}

func readCounts(ctx context.Context, store Store, service string, of, after views.Key, size int) (page []views.Count, more bool, err error) {
	if of.Episode == "" {
		page, err = store.Scan(ctx, service, of.Content, after, size)
		return page, len(page) == size, err
	}
	counts, err := store.Counts(ctx, service, []views.Key{of})
	if err != nil {
		return nil, false, err
	}
	return []views.Count{{Key: of, Views: counts[0]}}, false, nil
}

// spanOf reaches from the page before to the next, so that it finds the history of an episode with no count.
func spanOf(content string, after views.Key, page []views.Count, more bool) views.Span {
	span := views.Span{Low: views.Key{Content: content, Episode: "\x01"}, High: after}
	if more {
		span.Low = page[len(page)-1].Key
	}
	if after == (views.Key{}) {
		span.High = views.Key{Content: content, Episode: strings.Repeat("\U0010FFFF", views.MaxIDBytes/4)}
	}
	return span
}

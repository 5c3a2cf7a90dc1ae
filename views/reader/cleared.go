package reader

import (
	"context"
	"slices"
	"time"

	"viewcount/internal/ground/memo"
	"viewcount/views"
)

// Finding that a count of 0 has no history reads every day that is kept. For clearedLife after that,
// only the hours since are read, so just a pair of backdated writes that cancel out can go unseen.
const clearedLife = 10 * time.Minute

type serviceKey struct {
	service string
	views.Key
}

func newCleared() *memo.Cache[serviceKey, time.Time] {
	return memo.New(memo.Options[serviceKey, time.Time]{
		MaximumWeight: 16 << 20,
		Weigher: func(k serviceKey, _ time.Time) uint32 {
			return uint32(150 + len(k.service) + len(k.Content) + len(k.Episode))
		},
	})
}

// withoutCleared removes the counts that are 0 and have no history. A counter is never deleted, so that
// is what a correction leaves of an episode. The counts are of one content's episodes, or of contents.
func (r *Reader) withoutCleared(ctx context.Context, service string, counts []views.Count) ([]views.Count, error) {
	var zeros []views.Key
	for _, c := range counts {
		if c.Views == 0 {
			zeros = append(zeros, c.Key)
		}
	}
	if zeros == nil {
		return counts, nil
	}

	now := r.now()
	first, end := r.kept()
	from := end
	for _, key := range zeros {
		found, ok := r.cleared.GetIfPresent(serviceKey{service, key})
		if !ok || now.Sub(found) >= clearedLife {
			from = first
			break
		}
		from = min(from, views.SlotOf(found).Hour().Slot(0))
	}
	dated, err := r.dated(ctx, service, zeros, from, end)
	if err != nil {
		return nil, err
	}
	for _, key := range zeros {
		if dated[key] {
			r.cleared.Invalidate(serviceKey{service, key})
		} else if from == first && len(zeros) <= smallContent { // more would push out all others
			r.cleared.Set(serviceKey{service, key}.clone(), now)
		}
	}
	return slices.DeleteFunc(counts, func(c views.Count) bool { return c.Views == 0 && !dated[c.Key] }), nil
}

// dated finds which of the keys have a slot in [from, end) that is not 0.
func (r *Reader) dated(ctx context.Context, service string, keys []views.Key, from, end views.Slot) (map[views.Key]bool, error) {
	slots := views.EachSlot(from, end)
	parts, err := r.selections(ctx, service, keys)
	// A store may yield a slot in parts that cancel out.
	type cell struct {
		views.Key
		slot int
	}
	dated, sums := make(map[views.Key]bool, len(keys)), map[cell]int64{}
	for _, key := range keys {
		dated[key] = false
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = r.sums(ctx, service, parts[i], "", slots, func(key views.Key, slot int, n int64) {
			if _, wanted := dated[key]; wanted {
				sums[cell{key, slot}] += n
			}
		})
	}
	for c, n := range sums {
		dated[c.Key] = dated[c.Key] || n != 0
	}
	return dated, err
}

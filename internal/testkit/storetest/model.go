package storetest

import (
	"flag"
	"fmt"
	"time"

	"pgregory.net/rapid"

	"viewcount/views"
)

// A tally is what a store should hold, in the simplest form.
type tally struct {
	log  []logged
	keys map[string]string
	seen map[string]time.Time
}

type logged struct {
	views.Key
	by int64
	at time.Time
}

func (m *tally) add(v views.View, now time.Time) string {
	entry, viewer := logged{v.Key, v.By, now}, ""
	if v.Subtract {
		entry.by = -v.By
	}
	if v.ViewerID != nil {
		viewer = fmt.Sprintf("%q %q", v.Key, *v.ViewerID)
	}
	payload := fmt.Sprintf("%q %d %s %v", v.Key, entry.by, viewer, v.At)
	if v.IdempotencyKey != nil && m.keys[*v.IdempotencyKey] == payload {
		return string(views.AlreadyApplied)
	}
	if v.IdempotencyKey != nil && m.keys[*v.IdempotencyKey] != "" {
		return string(views.BadInput)
	}
	if viewer != "" && m.seen[viewer].After(now) {
		return string(views.RepeatView)
	}
	if v.IdempotencyKey != nil {
		m.keys[*v.IdempotencyKey] = payload
	}
	if v.At != nil {
		entry.at = *v.At
	}
	m.seen[viewer], m.log = now.Add(Window), append(m.log, entry)
	return string(views.Counted)
}

// sum adds up an episode or, if it is "", a content, over the times that pass.
func (m *tally) sum(k views.Key, when func(time.Time) bool) (sum int64) {
	for _, e := range m.log {
		if e.Content == k.Content && (k.Episode == "" || e.Episode == k.Episode) && when(e.at) {
			sum += e.by
		}
	}
	return sum
}

func model(s *Site) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "12", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			Equal(s.T, "setting "+name, f.Value.Set(value), nil)
		}
	}
	id := rapid.SampledFrom([]string{"a", "ab", "a/b", "한글"})
	keyGen := rapid.Custom(func(t *rapid.T) views.Key { return key(id.Draw(t, "content"), id.Draw(t, "episode")) })
	always := func(time.Time) bool { return true }
	ctx, start, runs := s.T.Context(), s.Now().Truncate(time.Second), 0

	rapid.Check(s.T, func(t *rapid.T) {
		runs++
		s.Service = fmt.Sprint("model-", runs)
		s.clock.Store(start.UnixNano())
		m := &tally{keys: map[string]string{}, seen: map[string]time.Time{}}
		var sent []views.View
		send := func(t *rapid.T, v views.View) {
			sent = append(sent, v)
			Equal(t, "the answer", s.Send(v)[0], m.add(v, s.Now()))
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				v := views.View{
					Service: s.Service, Key: keyGen.Draw(t, "key"), By: rapid.Int64Range(1, 1<<40).Draw(t, "by"), Subtract: rapid.Bool().Draw(t, "subtract"),
					ViewerID: rapid.Ptr(id, true).Draw(t, "viewer"), IdempotencyKey: rapid.Ptr(rapid.StringMatching("[a-h]"), true).Draw(t, "once"),
				}
				if rapid.Bool().Draw(t, "dated") {
					v.At = new(start.Add(-time.Duration(rapid.IntRange(0, 3*24*60).Draw(t, "minutes ago")) * time.Minute))
				}
				send(t, v)
			},
			"resend": func(t *rapid.T) {
				if sent == nil {
					t.Skip()
				}
				send(t, rapid.SampledFrom(sent).Draw(t, "view"))
			},
			"wait": func(t *rapid.T) {
				if s.Now().Sub(start) < 20*time.Hour { // keys may expire after a day
					s.Advance(time.Duration(rapid.IntRange(1, 45).Draw(t, "minutes")) * time.Minute)
				}
			},
			"read": func(t *rapid.T) {
				keys := rapid.SliceOfN(keyGen, 1, 20).Draw(t, "keys")
				counts := must(s.Reader.Counts(ctx, s.Service, keys))(t)
				for i, k := range keys {
					Equal(t, "a count", counts[i], m.sum(k, always))
				}
				Equal(t, "a total", must(s.Reader.Totals(ctx, s.Service, []string{keys[0].Content}))(t)[0], m.sum(key(keys[0].Content, ""), always))
			},
			"chart": func(t *rapid.T) {
				k := keyGen.Draw(t, "key")
				if rapid.Bool().Draw(t, "whole content") {
					k.Episode = ""
				}
				zone := rapid.SampledFrom([]string{"UTC", "Asia/Kathmandu", "America/St_Johns"}).Draw(t, "zone")
				chart := must(s.Reader.NewChart(start.Add(-4*day), start.Add(day), views.Hourly, zone))(t)
				for _, interval := range must(chart.Read(ctx, s.Service, k))(t) {
					Equal(t, "an hour", interval.Views, m.sum(k, func(at time.Time) bool {
						return !at.Before(interval.Start) && at.Before(interval.Start.Add(time.Hour))
					}))
				}
			},
		})
	})
}

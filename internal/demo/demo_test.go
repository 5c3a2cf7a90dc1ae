package demo_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"viewcount/embedded"
	"viewcount/internal/demo"
	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/core"
	"viewcount/views/ranking"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCore(t *testing.T) *core.Core {
	store := must(embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler)))
	domain := must(core.New(t.Context(), store, core.Options{HistoryDays: 400, UniqueViewers: demo.Zone, Access: access.Options{Tags: storetest.Declare(t, demo.Tags()...)}}))
	t.Cleanup(func() {
		domain.Close()
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return domain
}

func TestSeed(t *testing.T) {
	ctx, domain, now := t.Context(), newCore(t), time.Now()
	if err := demo.Seed(ctx, domain, now); err != nil {
		t.Fatal(err)
	}
	services := must(domain.Rankings.Services(ctx))
	if want := []string{"podcast", "video", "webtoon"}; !slices.Equal(services, want) {
		t.Fatalf("services are %q, want %q", services, want)
	}
	chart := must(domain.Reader.NewChart(now.Add(-30*24*time.Hour), now.Truncate(time.Hour), views.Hourly, "UTC"))
	for _, service := range services {
		top := must(domain.Rankings.TopContents(ctx, ranking.Request{Service: service, Period: views.Last7Days, TimeZone: "UTC", First: 1})).Entries[0]
		var hours []int64
		for _, interval := range must(chart.Read(ctx, service, top.Key)) {
			hours = append(hours, interval.Views)
		}
		if len(hours) != 720 {
			t.Fatalf("%s has %d hours, want 720", top.Content, len(hours))
		}
		for day := range slices.Chunk(hours, 24) {
			if low, high := slices.Min(day), slices.Max(day); low <= 0 || high < 2*low {
				t.Errorf("%s has a day of %d to %d views an hour, want views in every hour and a clear rhythm", top.Content, low, high)
			}
		}
	}

	var kinds []audit.Kind
	for _, r := range must(domain.Corrector.List(ctx, access.Caller{Role: access.Admin}, demo.Service, nil, "", 100)) {
		kinds = append(kinds, r.Kind)
	}
	storetest.Equal(t, "the corrections", kinds, []audit.Kind{audit.Closing, audit.Clear, audit.Closing, audit.Hide, audit.Clear, audit.Move, audit.Increment, audit.Import})
	months := must(domain.Statements.List(ctx, access.Caller{Role: access.Admin}, demo.Service, 3))
	if last := months[0].Record.Statement; len(months) != 2 || last.Views <= 0 || last.Adjustments > -2000 {
		t.Errorf("there are %d statements, and the last is %+v", len(months), last)
	}
	lastMonth := ranking.Request{Service: demo.Service, Period: views.LastMonth, TimeZone: demo.Zone, First: 100}
	storetest.Equal(t, "titles ranked, of ten with one hidden", len(must(domain.Rankings.TopContents(ctx, lastMonth)).Entries), 9)
	storetest.Equal(t, "the trending title", must(domain.Rankings.Trending(ctx, lastMonth)).Entries[0].Content, "열세 번째 환승역")

	titles, nobody := must(domain.Catalogue.Snapshot(ctx, demo.Service)), func(string) bool { return false }
	name, groups := titles.Title(demo.Studio, nobody)
	storetest.Equal(t, "the studio", append([]string{name}, groups...), []string{"Moon Diner", demo.Creator, "genre:comedy"})
	storetest.Equal(t, "its creator's titles, of four with one hidden", len(titles.Group(demo.Creator).Contents(nobody)), 3)

	weekAgo, keys := now.AddDate(0, 0, -7), []views.Key{{Content: demo.Studio, Episode: "ep-1"}, {Content: demo.Attacked, Episode: "ep-1"}, {Content: demo.Studio}}
	week := must(domain.Reader.NewSpan(weekAgo, now))
	if sums := must(week.Read(ctx, demo.Service, keys[:2])); sums[0] > 30_000 || sums[1] < 9000 {
		t.Errorf("the cleared and the attacked episode have %d views", sums)
	}
	countries := must(week.Breakdown(ctx, demo.Service, keys[2:], domain.Policy.Tags().Find("country")))[0]
	if len(countries) < 5 || *countries[0].Value != "KR" {
		t.Errorf("the studio has views from %d countries, and most from %s", len(countries), *countries[0].Value)
	}
	readers, seen := must(domain.Viewers.Count(ctx, demo.Service, keys[2], weekAgo, now)), must(week.Read(ctx, demo.Service, keys[2:]))[0]
	if readers < seen/20 || readers > seen {
		t.Errorf("%d views have %d readers", seen, readers)
	}
}

func TestSeedStopsEarly(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	domain := newCore(t)
	if err := demo.Seed(ctx, domain, time.Now()); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Seed returned %v", err)
	}
}

func TestFlowCountsUntilCancelled(t *testing.T) {
	domain := newCore(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		demo.Flow(ctx, domain)
	}()
	apptest.Eventually(t, "views flow", func() bool {
		return must(domain.Reader.ServiceTotal(ctx, demo.Service)) >= 2
	})
	cancel()
	<-done
}

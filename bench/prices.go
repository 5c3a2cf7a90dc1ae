package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"viewcount/views"
)

const (
	// mostCPU is the target for any one request that is admitted, in seconds.
	mostCPU = 1.0
	// costliest is how many fields the manual shows.
	costliest = 5
)

// A cost is what the fullest request for a field took, in seconds of CPU.
type cost struct {
	probe
	fits        int
	limit       string
	first, next float64
}

// prices looks for a field whose price is far below its cost: one that makes an admitted request slow.
func (l *lab) prices(ctx context.Context) error {
	now := time.Now()
	long := min(200_000, l.RankedContents*20)
	d := dataset{name: "prices", contents: l.RankedContents, episodesEach: rankedEpisodesEach, rows: func(s *site) iter.Seq[views.Delta] {
		return pricedRows(s, long, now)
	}}
	author, err := newAuthor(d.contents, long, now)
	if err != nil {
		return err
	}
	for _, kind := range l.Stores {
		srv, err := l.serveData(ctx, kind, d, append(tagFlags(), "--unique-viewers", "UTC")...)
		if err != nil {
			return err
		}
		delete(l.seeded, kind+d.name) // its mutations are not in the ledger
		if err := errors.Join(addViewersAndRecords(ctx, srv), l.describe(ctx, srv, inventNames(d.contents), d.contents), author.addStatement(ctx, srv), awaitIdle(srv)); err != nil {
			return err
		}
		worst := map[string]cost{}
		for _, p := range author.probes {
			if len(l.Fields) > 0 && !slices.Contains(l.Fields, p.field) {
				continue
			}
			c, err := author.measure(ctx, srv, p)
			if err != nil {
				return fmt.Errorf("%s of %s on %s: %w", p.field, p.shape, kind, err)
			}
			if c.fits > 0 {
				log.Printf("%s (%s), %d times: %s ms, then %s", p.field, p.shape, c.fits, millis(c.first), millis(c.next))
				if w, ok := worst[p.field]; !ok || max(c.first, c.next) > max(w.first, w.next) {
					worst[p.field] = c
				}
			}
		}
		for _, p := range author.probes {
			if _, ok := worst[p.field]; !ok && len(l.Fields) == 0 {
				return fmt.Errorf("no request for %s is admitted", p.field)
			}
		}
		l.printCosts(kind, worst)
		l.stopServers()
	}
	return nil
}

func (l *lab) printCosts(kind string, worst map[string]cost) {
	var costs []cost
	for _, c := range worst {
		costs = append(costs, c)
	}
	slices.SortFunc(costs, func(a, b cost) int {
		return cmp.Or(cmp.Compare(max(b.first, b.next), max(a.first, a.next)), strings.Compare(a.field, b.field))
	})
	l.heading("field", "of", "times in a request", "stopped by", "CPU ms at first", "next", "µs each", "target")
	for _, c := range costs {
		l.line(c.field, c.shape, whole(c.fits), c.limit, whole(c.first*1e3), whole(c.next*1e3), whole(c.next*1e6/float64(c.fits)), atMost(max(c.first, c.next), mostCPU, " s"))
	}
	defer l.inManual()()
	l.heading(fmt.Sprintf("%s: the costliest of %d fields", kind, len(costs)), "of", "times", "CPU ms at first", "next")
	for _, c := range costs[:min(len(costs), costliest)] {
		l.line("`"+c.field+"`", c.shape, whole(c.fits), whole(c.first*1e3), whole(c.next*1e3))
	}
}

// pricedRows yields a month of a site, of a busy title, of a long one, and of one as long that was cleared.
func pricedRows(s *site, long int, now time.Time) iter.Seq[views.Delta] {
	return func(yield func(views.Delta) bool) {
		random := rand.New(rand.NewPCG(3, 3))
		for d := range monthOf(now, newTitle(1000, now))(s) {
			if d.Tags = views.JoinTags(drawTags(random)); !yield(d) {
				return
			}
		}
		for i := range long {
			episode, slot := fmt.Sprint(i), views.SlotOf(now)-1-views.Slot(i*7919%((monthDays-1)*views.SlotsPerDay))
			delta := func(content string, n int64) bool {
				return yield(views.Delta{Key: views.Key{Content: content, Episode: episode}, By: n, Slot: slot})
			}
			if !delta("long", openingCount(i)) || !delta("cleared", 1) || !delta("cleared", -1) {
				return
			}
		}
	}
}

// addViewersAndRecords gives the first episode a full sketch, and the service a full page of corrections.
func addViewersAndRecords(ctx context.Context, srv *server) error {
	crowds := workload{name: "viewers", open: func(s *site, _ *rand.Rand) call { return newCrowd(s, func() int { return 0 }) }}
	view := map[string]any{"serviceId": service, "contentId": "recorded", "episodeId": "1", "by": 2}
	return errors.Join(driveExactly(ctx, srv, crowds, 2, 20_000/crowdSize), send(ctx, srv, request{
		"mutation($views: [ViewInput!]!) { incrementViews(views: $views) { outcome } }", map[string]any{"views": slices.Repeat([]any{view}, 1000)},
	}))
}

// addStatement closes the month, and finds a correction for the probes to revert.
func (a *author) addStatement(ctx context.Context, srv *server) error {
	var records struct {
		Corrections struct{ Nodes []struct{ ID string } }
	}
	if err := askAsAdmin(ctx, srv, &records, `{ corrections(serviceId: %q, first: 1) { nodes { id } } }`, service); err != nil {
		return err
	}
	a.variables["correction"] = variable{"ID!", records.Corrections.Nodes[0].ID}
	_, err := closeStatement(ctx, srv, "month", a.variables["opened"].value, a.variables["closed"].value)
	return err
}

// measure sends the fullest request of a probe twice, with other arguments the second time.
func (a *author) measure(ctx context.Context, srv *server, p probe) (c cost, err error) {
	c.probe = p
	if c.fits, c.limit, err = a.fit(p); c.fits == 0 {
		return c, err
	}
	for _, seconds := range []*float64{&c.first, &c.next} {
		r := a.request(p, c.fits)
		m, err := startMeter(append([]int{srv.pid}, srv.dbPids...)...)
		if err != nil {
			return c, err
		}
		// A group's size shows only once the request runs, so its limit stops the request part way.
		if err := send(ctx, srv, r); err != nil && strings.HasPrefix(p.field, "Group.") && strings.Contains(err.Error(), "groups; ") {
			c.limit = "its groups' sizes"
		} else if err != nil && strings.Contains(err.Error(), "parts of statements; ") {
			c.limit = "the parts that it reads"
		} else if err != nil {
			return c, err
		}
		used, err := m.read()
		if *seconds = used.cpu; err != nil {
			return c, err
		}
	}
	return c, nil
}

type request struct {
	Query     string         `json:"query"`
	Variables map[string]any `json:"variables"`
}

// send asks as the admin, whom no field is refused, and fails on any error in the reply or its first event.
func send(ctx context.Context, srv *server, r request) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, srv.app.URL+"/graphql", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + adminToken}, "Accept-Encoding": {"identity"}}
	if strings.HasPrefix(r.Query, "subscription") {
		req.Header.Set("Accept", "text/event-stream")
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case bytes.Contains(line, []byte(`"errors":[`)), err != nil && !bytes.Contains(line, []byte(`"data":{`)):
			return errors.Join(err, fmt.Errorf("status %d, %.300s", response.StatusCode, line))
		case bytes.Contains(line, []byte(`"data":{`)):
			return nil
		}
	}
}

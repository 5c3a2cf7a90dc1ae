package resolvers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/embedded"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// A meter is a real store that counts what is read of it, and can be made to fail.
type meter struct {
	views.Store
	keys, scans, sums, days atomic.Int64
	// before, if set, runs ahead of each read.
	before atomic.Pointer[func(ctx context.Context, service string) error]
}

func (m *meter) read(ctx context.Context, service string, counter *atomic.Int64, n int) error {
	counter.Add(int64(n))
	if before := m.before.Load(); before != nil {
		return (*before)(ctx, service)
	}
	return nil
}

func (m *meter) Counts(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	if err := m.read(ctx, service, &m.keys, len(keys)); err != nil {
		return nil, err
	}
	return m.Store.Counts(ctx, service, keys)
}

func (m *meter) Totals(ctx context.Context, service string, contents []string) ([]int64, error) {
	if err := m.read(ctx, service, &m.keys, len(contents)); err != nil {
		return nil, err
	}
	return m.Store.Totals(ctx, service, contents)
}

// Scan leaves out the reads of a whole service, which are the rankings' own.
func (m *meter) Scan(ctx context.Context, service, content string, after views.Key, limit int) ([]views.Count, error) {
	if content != "" {
		if err := m.read(ctx, service, &m.scans, 1); err != nil {
			return nil, err
		}
	}
	return m.Store.Scan(ctx, service, content, after, limit)
}

func (m *meter) Sums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, int, int64)) error {
	if of.Contents != nil || of.Span != (views.Span{}) || of.Grain == views.ByService {
		m.days.Add(int64(in[len(in)-1]-in[0]) / views.SlotsPerDay)
		if err := m.read(ctx, service, &m.sums, 1); err != nil {
			return err
		}
	}
	return m.Store.Sums(ctx, service, of, in, yield)
}

// onRead has f run ahead of each read.
func (m *meter) onRead(f func(service string)) {
	m.before.Store(new(func(_ context.Context, service string) error { f(service); return nil })) //nolint:unparam // the hook's type
}

func (m *meter) failFor(broken string) {
	m.before.Store(new(func(_ context.Context, service string) error {
		if service == broken {
			return errors.New("down")
		}
		return nil
	}))
}

// A site is an executor on the embedded store, with a clock that stands still unless it is moved.
type site struct {
	*Executor
	t      testing.TB
	store  *meter
	domain *core.Core
	moved  atomic.Int64
}

const noon = "2026-03-18T12:00:00Z" // a Wednesday

func (s *site) now() time.Time {
	start, _ := time.Parse(time.RFC3339, noon)
	return start.Add(time.Duration(s.moved.Load()))
}

func newSite(t testing.TB, opts core.Options) *site {
	store, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	storetest.Equal(t, "opening", err, nil)
	t.Cleanup(func() { storetest.Equal(t, "closing", store.Close(), nil) })
	return siteOn(t, store, opts)
}

func siteOn(t testing.TB, store views.Store, opts core.Options) *site {
	s := &site{t: t, store: &meter{Store: store}}
	opts.Now, opts.HistoryDays = s.now, 60
	var err error
	s.domain, err = core.New(t.Context(), s.store, opts)
	storetest.Equal(t, "starting", err, nil)
	s.Executor = New(s.domain, slog.New(slog.NewTextHandler(t.Output(), nil)), nil)
	t.Cleanup(func() {
		s.Close()
		s.domain.Close()
	})
	return s
}

// add counts n views that happened some time ago. A negative n takes them away.
func (s *site) add(service, content, episode string, n int64, ago time.Duration) {
	s.addAll(views.View{Service: service, Key: views.Key{Content: content, Episode: episode}, By: max(n, -n), Subtract: n < 0, At: new(s.now().Add(-ago))})
}

func (s *site) addAll(list ...views.View) {
	s.t.Helper()
	for _, result := range s.domain.Ingester.Add(access.Caller{Role: access.Admin}, list) {
		storetest.Equal(s.t, "counting", result.Err, nil)
	}
}

func (s *site) as(role access.Role) context.Context {
	return access.WithCaller(s.t.Context(), access.Caller{Role: role})
}

// start admits an operation. Its variables pass through JSON, as a client's do.
func (s *site) start(ctx context.Context, query string, variables map[string]any) (op *graphql.OperationContext, next func() *graphql.Response) {
	params := &graphql.RawParams{Query: query}
	text, _ := json.Marshal(variables)
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	storetest.Equal(s.t, "decoding", decoder.Decode(&params.Variables), nil)
	ctx = graphql.StartOperationTrace(ctx)
	op, errs := s.CreateOperationContext(ctx, params)
	if errs != nil {
		return op, func() *graphql.Response { return s.DispatchError(graphql.WithOperationContext(ctx, op), errs) }
	}
	respond, ctx := s.DispatchOperation(ctx, op)
	return op, func() *graphql.Response { return respond(ctx) }
}

func encode(response *graphql.Response) string {
	var errs string
	if response.Errors != nil {
		text, _ := json.Marshal(response.Errors)
		errs = `"errors":` + string(text) + ","
	}
	return fmt.Sprintf(`{%s"data":%s}`, errs, response.Data)
}

// ask runs an operation as the admin.
func (s *site) ask(query string, variables ...map[string]any) string {
	_, next := s.start(s.as(access.Admin), query, append(variables, nil)[0])
	return encode(next())
}

func (s *site) expect(query, data string) {
	s.t.Helper()
	storetest.Equal(s.t, query, s.ask(query), `{"data":`+data+`}`)
}

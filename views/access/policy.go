// Package access decides who may do what.
package access

import (
	"slices"
	"time"

	"viewcount/internal/ground/fair"
	"viewcount/views"
)

// OfflineAge is how old a view may be that a viewer or a writer dates.
const OfflineAge = 72 * time.Hour

// Options are a [Policy]'s settings.
type Options struct {
	Services               []string // the accepted service ids; none accepts all
	RateLimit              float64  // views a second for each anonymous client and each viewer; 0 is no limit
	RequireToken           bool     // refuse anonymous writes
	PrivateHistory         bool     // keep history for analysts, writers and admins
	PrivateEpisodeRankings bool     // and likewise the ranking of a content's episodes
	PublicRankingViews     bool     // show the views of a ranking's entries even where history is private
	Tags                   views.DeclaredTags

	Catalogue Catalogue // of tokens with `groups`
}

// A Policy is the one place where access is decided. It is safe for concurrent use.
type Policy struct {
	opts Options
	rate fair.Rate
}

// New returns the policy that opts describe.
func New(opts Options) *Policy { return &Policy{opts, fair.NewRate(opts.RateLimit)} }

// Services returns the accepted service ids, or none if all are.
func (p *Policy) Services() []string { return p.opts.Services }

// Accepts reports whether this server counts a service.
func (p *Policy) Accepts(service string) bool {
	return len(p.opts.Services) == 0 || slices.Contains(p.opts.Services, service)
}

// CheckService refuses a service id that is invalid, or that this server does not accept.
func (p *Policy) CheckService(id string) error {
	if err := views.CheckID("serviceId", id); err != nil {
		return err
	}
	if !p.Accepts(id) {
		return views.Errorf(views.BadInput, "this server does not count the service %q; check the id, or add it to --services", id)
	}
	return nil
}

// Admit refuses a view that the caller may not send. Otherwise it returns the view as it must be
// counted, and the sender to charge it to: the caller, or an anonymous one where its token gives no right.
func (p *Policy) Admit(caller Caller, v views.View, now time.Time) (sender Caller, admitted views.View, err error) {
	sender = p.toward(caller, v.Service, v.Key)
	switch {
	case sender.Role == Admin:
	case sender.flaw == unchecked:
		err = errUnchecked
	case v.Subtract:
		err = sender.refusal(needsAdmin("decrementView"))
	case v.By != 1:
		err = sender.refusal(needsAdmin("a `by` other than 1"))
	case v.At != nil:
		err = mayDate(sender, v, now)
	case p.opts.RequireToken && sender.Role != Viewer && sender.Role != Writer:
		err = sender.refusal("a view needs this server's --write-token, or a viewer's or a writer's signed token")
	}
	if sender.Role == Analyst {
		sender = sender.WithoutToken()
	}
	if sender.Role == Viewer {
		v.ViewerID = new(sender.Subject)
	}
	return sender, v, err
}

func mayDate(sender Caller, v views.View, now time.Time) error {
	fixed := sender.grant != nil && sender.grant.expires.IsZero()
	switch {
	case sender.Role != Viewer && sender.Role != Writer:
		return sender.refusal("`at` needs the --admin-token, or a viewer's, a writer's or an admin's signed token")
	case fixed:
		return views.Errorf(views.Forbidden, "`at` needs the --admin-token, or a signed token; the --write-token is out of scope")
	case v.At.Before(now.Add(-OfflineAge)):
		return sender.refusal(needsAdmin("an `at` more than 72 hours old"))
	case v.IdempotencyKey == nil:
		return views.Errorf(views.Forbidden, "a %s's `at` needs an idempotencyKey, so that an offline view can be sent again safely", sender.Role)
	}
	return nil
}

// Charge takes one view from the rate limit of a sender that [Policy.Admit] returned, if it has one.
func (p *Policy) Charge(sender Caller, now time.Time) error {
	limited := sender.Role == Viewer || sender.Role == Anonymous && sender.Addr.IsValid()
	if !limited || p.rate.Allow(sender.Client(), now) {
		return nil
	}
	who := "address"
	if sender.Role == Viewer {
		who = "viewer"
	}
	return views.Errorf(views.RateLimited, "this %s has sent more than %g views a second; slow down, or raise --rate-limit", who, p.opts.RateLimit)
}

// MaySeeHistory guards whatever tells when views happened or who made them: history, views in a span
// and unique viewers. They are those of an episode, of a content if key.Episode is "", or of the whole
// service if key is zero.
func (p *Policy) MaySeeHistory(caller Caller, service string, key views.Key) error {
	if !p.opts.PrivateHistory {
		return nil
	}
	return p.maySeePrivate(caller, service, key, "this server keeps history private (--private-history)")
}

// MaySeeRankedViews guards the views of a ranking's entry in a period, which are its history by another name.
func (p *Policy) MaySeeRankedViews(caller Caller, service string, key views.Key) error {
	if !p.opts.PrivateHistory || p.opts.PublicRankingViews {
		return nil
	}
	return p.maySeePrivate(caller, service, key, "this server keeps the views of a ranking's entries private (--private-history, without --public-ranking-views)")
}

// MaySeeEpisodeRanking guards a ranking of episodes that is narrowed to these contents, by whatever argument.
func (p *Policy) MaySeeEpisodeRanking(caller Caller, service string, contents ...string) (err error) {
	for i := 0; p.opts.PrivateEpisodeRankings && err == nil && i < len(contents); i++ {
		err = p.maySeePrivate(caller, service, views.Key{Content: contents[i]}, "this server keeps the ranking of a content's episodes private (--private-episode-rankings)")
	}
	return err
}

func (p *Policy) maySeePrivate(caller Caller, service string, key views.Key, rule string) error {
	if caller = p.toward(caller, service, key); caller.Role == Anonymous || caller.Role == Viewer {
		return caller.refusal(rule + ", for analysts, writers and admins")
	}
	return nil
}

// MayAdminister guards an action that only an admin may take, on an episode, on a content if
// key.Episode is "", on a service if key is zero, or on the whole store if service is "" too.
func (p *Policy) MayAdminister(caller Caller, action, service string, key views.Key) error {
	if caller = p.toward(caller, service, key); caller.Role != Admin {
		return caller.refusal(needsAdmin(action))
	}
	return nil
}

// ExportScope returns what the caller may export of a service, or of all if service is "". Groups differ from
// service to service, so a token with any covers no content of all.
func (p *Policy) ExportScope(caller Caller, service string) (Scope, error) {
	return p.analystScope(caller, "export", service)
}

// StatementScope returns the lines that the caller may read of a service's statements, whatever else is public.
func (p *Policy) StatementScope(caller Caller, service string) (Scope, error) {
	return p.analystScope(caller, "a statement", service)
}

func (p *Policy) analystScope(caller Caller, action, service string) (scope Scope, err error) {
	if g := caller.grant; g != nil {
		if scope = g.scope; g.lapse() != "" {
			caller = caller.anonymous(g.lapse())
		} else if service != "" && !allows(scope.Services, service) {
			caller = caller.anonymous(outOfScope)
		}
	}
	if caller.Role != Admin && caller.Role != Analyst {
		return Scope{}, caller.refusal(action + " needs the server's --admin-token, or an admin's or an analyst's signed token")
	}
	if g := caller.grant; g != nil && g.groups != nil {
		scope.Contents, err = p.inGroups(g, service)
	}
	return scope, err
}

func needsAdmin(action string) string {
	return action + " needs the server's --admin-token, or an admin's signed token"
}

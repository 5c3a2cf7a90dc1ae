package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/width"

	"viewcount/internal/httpapi/overload"
	"viewcount/views"
	"viewcount/views/access"
)

const (
	maxLabel     = 64 // characters
	badgeMaxAge  = time.Minute
	badgeTimeout = 3 * time.Second // image proxies give up soon after
)

// A badge is what a picture is asked to show.
type badge struct {
	label, service string
	key            views.Key // with no episode for a content's total
}

// parseBadge refuses whatever it does not understand, since a parameter that was passed over would
// leave the count of something else. The badge is fit to draw the error on.
func parseBadge(rawQuery string) (badge, error) {
	b := badge{label: "views"}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return b, badInput("the query is malformed; write %% as %%25, and ; as %%3B")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains([]string{"serviceId", "contentId", "episodeId", "label", "v"}, name) {
			return b, badInput("%.20q is not serviceId, contentId, episodeId, label or v", name)
		}
		if len(query[name]) > 1 {
			return b, badInput("%s is given more than once", name)
		}
	}
	label := cmp.Or(query.Get("label"), b.label)
	if !utf8.ValidString(label) || strings.ContainsFunc(label, func(r rune) bool { return unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF }) {
		return b, badInput("label must be UTF-8, without control characters")
	}
	if n := utf8.RuneCountInString(label); n > maxLabel {
		return b, badInput("label has %d characters, and may have %d", n, maxLabel)
	}
	b = badge{label, query.Get("serviceId"), views.Key{Content: query.Get("contentId"), Episode: query.Get("episodeId")}}
	if query.Has("episodeId") {
		return b, b.key.Check()
	}
	return b, views.CheckID("contentId", b.key.Content)
}

func (a *api) badge(w http.ResponseWriter, r *http.Request) {
	b, err := parseBadge(r.URL.RawQuery)
	var count int64
	if err = cmp.Or(err, a.domain.Policy.CheckService(b.service)); err == nil {
		count, err = a.badgeCount(r, b)
	}
	if err == nil {
		w.Header().Set("Cache-Control", fmt.Sprintf("public, max-age=%.0f, stale-if-error=86400", cmp.Or(a.opts.CacheMaxAge, badgeMaxAge).Seconds()))
	} else if r.Context().Err() == nil {
		a.refusals.countError(err)
	}
	b.draw(w, count, err)
}

func (a *api) badgeCount(r *http.Request, b badge) (_ int64, err error) {
	caller := a.callers.of(r)
	if !a.gate.Admit(caller.Client(), func() overload.Class { return overload.Pages }) {
		return 0, errOverloaded
	}
	work := a.gate.Begin(caller.Client(), overload.Pages)
	defer func() { work.End(views.CodeOf(err) == views.Unavailable) }()
	ctx, cancel := context.WithTimeout(access.WithCaller(r.Context(), access.Caller{Addr: caller.Addr}), badgeTimeout)
	defer cancel()
	var counts []int64
	if b.key.Episode == "" {
		counts, err = a.domain.Reader.Totals(ctx, b.service, []string{b.key.Content})
	} else {
		counts, err = a.domain.Reader.Counts(ctx, b.service, []views.Key{b.key})
	}
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// draw answers with the count. A failure is a picture too, since a page shows nothing else, and has no count.
func (b badge) draw(w http.ResponseWriter, count int64, err error) {
	h := w.Header()
	h.Set("Content-Type", "image/svg+xml; charset=utf-8")
	h.Set("Content-Security-Policy", "default-src 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	status, value, colour := http.StatusOK, message.NewPrinter(language.English).Sprint(count), "#4450d4"
	if views.CodeOf(err) == views.BadInput {
		status, value, colour = http.StatusBadRequest, err.Error(), "#b4352b"
	} else if err != nil {
		status, value, colour = http.StatusServiceUnavailable, "unavailable", "#62687d"
		h.Set("Retry-After", retryAfter)
	}
	// With no request, reply does not compress, so that a cache needs no Vary.
	reply(w, nil, status, appendBadge(nil, b.label, value, colour))
}

// appendBadge fits each text to its estimated width, since the reader's fonts are unknown.
func appendBadge(body []byte, label, value, colour string) []byte {
	const padding = 7
	left, right := textWidth(label)+2*padding, textWidth(value)+2*padding
	return fmt.Appendf(body, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="20" role="img"><title>%[4]s: %[5]s</title>`+
		`<clipPath id="c"><rect width="%[1]d" height="20" rx="4"/></clipPath>`+
		`<g clip-path="url(#c)"><rect width="%[2]d" height="20" fill="#3a3f51"/><rect x="%[2]d" width="%[3]d" height="20" fill="%[6]s"/></g>`+
		`<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">`+
		`<text x="%[7]d" y="14" textLength="%[8]d" lengthAdjust="spacingAndGlyphs">%[4]s</text>`+
		`<text x="%[9]d" y="14" textLength="%[10]d" lengthAdjust="spacingAndGlyphs">%[5]s</text></g></svg>`,
		left+right, left, right, html.EscapeString(label), html.EscapeString(value), colour,
		padding, left-2*padding, left+padding, right-2*padding)
}

// textWidth estimates pixels in 11px Verdana.
func textWidth(text string) (pixels int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth, strings.ContainsRune("mwMW", r):
			pixels += 10
		case strings.ContainsRune(" ,.:;'!|fijlrtI", r):
			pixels += 4
		default:
			pixels += 7
		}
	}
	return pixels
}

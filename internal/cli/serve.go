package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"viewcount/internal/httpapi"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

type serveCmd struct {
	Listen  string `default:"127.0.0.1:8080" help:"The address to serve on."`
	DataDir string `default:"./data" help:"The embedded store's folder."`

	Keys                   keyFlags `embed:"" group:"Access:"`
	CORSOrigins            []string `group:"Access:" name:"cors-origins" placeholder:"ORIGIN" help:"The sites whose pages may call this server, such as https://example.com or https://*.example.com."`
	Services               []string `group:"Access:" placeholder:"ID" help:"The service ids to accept. The default is any."`
	PrivateHistory         bool     `group:"Access:" help:"Make history need a token."`
	RateLimit              float64  `group:"Access:" default:"20" help:"Views a second from each client address, with bursts of ten seconds' worth. 0 is no limit."`
	TrustedProxies         []string `group:"Access:" placeholder:"CIDR" help:"The proxies whose forwarding headers give the client's address."`
	ClientIPHeader         string   `group:"Access:" name:"client-ip-header" placeholder:"NAME" help:"The one header that those proxies are believed on, such as X-Forwarded-For, X-Real-IP or CF-Connecting-IP."`
	PrivateEpisodeRankings bool     `group:"Access:" help:"Keep history private, and with it the ranking of each content's episodes."`
	PublicRankingViews     bool     `group:"Access:" help:"Show anyone the views of a ranking's entries, even where history is private."`

	ViewerWindow  time.Duration `group:"Counting:" default:"30m" help:"How long one viewerId counts once per episode: up to 24h, or 0 to count every view."`
	DeferWindow   time.Duration `group:"Counting:" default:"1s" help:"How long deferred views gather before they are counted."`
	HistoryDays   int           `group:"Counting:" default:"400" help:"Days of history to keep, from 31. Lowering it deletes history for good."`
	MaxStaleness  time.Duration `group:"Counting:" default:"0s" help:"How old a query's counts may be, so that hot ones are served from memory. 0 reads the store for every request."`
	CacheMaxAge   time.Duration `group:"Counting:" default:"0s" help:"How long a CDN may keep the answer to a query sent by GET."`
	UniqueViewers string        `group:"Counting:" placeholder:"ZONE" help:"Estimate unique viewers for each day of this time zone, such as Asia/Seoul. A store keeps its first zone."`

	Tags tagFlags `group:"Tags:" embed:""`

	MetricsListen   string        `group:"Operations:" placeholder:"ADDRESS" help:"An address to serve /metrics and /debug/pprof/ on. Keep it private."`
	MaxDelay        time.Duration `group:"Operations:" default:"20ms" help:"Under overload, how long a view may queue before the excess is refused. 0 refuses nothing for delay."`
	ShutdownDelay   time.Duration `group:"Operations:" default:"0s" help:"How long to go on serving after SIGTERM, with /readyz failing."`
	ShutdownTimeout time.Duration `group:"Operations:" default:"25s" help:"How long to wait after that for requests to finish."`
	Log             logFlags      `group:"Operations:" embed:""`

	Cassandra   cassandraFlags `group:"Cassandra:" embed:"" prefix:"cassandra-"`
	AcceptDrift bool           `group:"Cassandra:" name:"cassandra-accept-drift" help:"Start on nodes with the stock commit log or counter cache, where a crash can lose or double counts."`
}

func (*serveCmd) Help() string {
	return `Examples:

	viewcount serve --listen :8080 --cors-origins https://example.com --admin-token-file /run/secrets/admin
	viewcount serve --cassandra-hosts db1:9042,db2:9042 --metrics-listen 127.0.0.1:9090`
}

func (c *serveCmd) Run(ctx context.Context, con *console) error {
	return c.serve(ctx, c.Log.logger(con.err), nil)
}

// options checks the settings, and names every one that is wrong.
func (c *serveCmd) options() (core.Options, httpapi.Options, error) {
	var errs []error
	must := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	must(c.ViewerWindow >= 0 && c.ViewerWindow <= 24*time.Hour, "--viewer-window is %s; give a time from 0 to 24h", c.ViewerWindow)
	must(c.DeferWindow >= 10*time.Millisecond && c.DeferWindow <= 30*time.Second, "--defer-window is %s; give a time from 10ms to 30s", c.DeferWindow)
	must(c.RateLimit >= 0 && c.RateLimit <= math.MaxInt32, "--rate-limit is %g; give views a second, or 0 for no limit", c.RateLimit)
	must(c.HistoryDays >= views.MinHistoryDays && c.HistoryDays <= 10_000, "--history-days is %d; give from %d, which the 30-day ranking needs, to 10000", c.HistoryDays, views.MinHistoryDays)
	must(c.CacheMaxAge == 0 || c.CacheMaxAge >= time.Second, "--cache-max-age is %s; give 1s or more, or 0 for no caching", c.CacheMaxAge)
	must(c.MaxStaleness >= 0 && c.MaxStaleness <= time.Hour, "--max-staleness is %s; give a time from 0 to 1h", c.MaxStaleness)
	must(c.ShutdownDelay >= 0 && c.ShutdownTimeout >= 0, "--shutdown-delay and --shutdown-timeout cannot be negative")
	must(len(entries(c.Cassandra.Hosts)) > 0 || c.Cassandra.Username+c.Cassandra.LocalDC == "" && c.Cassandra.Keyspace == "viewcount" && c.Cassandra.Table == "view_counts",
		"Cassandra has settings but no --cassandra-hosts, so counts would go to the embedded store; name the hosts, or drop those settings")

	if c.UniqueViewers != "" {
		_, err := views.NewZones().Load(c.UniqueViewers)
		must(err == nil, "--unique-viewers is %q; give an IANA time zone, such as Asia/Seoul or UTC", c.UniqueViewers)
	}
	must(c.MaxDelay >= 0 && c.MaxDelay <= time.Minute, "--max-delay is %s; give a time from 0 to 1m", c.MaxDelay)
	must(c.ClientIPHeader == "" || len(entries(c.TrustedProxies)) > 0, "--client-ip-header needs --trusted-proxies, or any client could set that header")
	must(headerName.MatchString(c.ClientIPHeader), "--client-ip-header is %q; give the name of one header, such as X-Forwarded-For", c.ClientIPHeader)

	keys, keysErr := c.Keys.read(nil)
	tags, tagHeaders, tagsErr := c.Tags.read(len(entries(c.TrustedProxies)) > 0)
	errs = append(errs, keysErr, tagsErr)
	private := c.PrivateHistory || c.PrivateEpisodeRankings
	must(!private || len(keys.Admin)+len(keys.Writer)+len(keys.Secrets)+len(keys.Public) > 0 || keysErr != nil,
		"--private-history needs --admin-token, --jwt-secret or --jwt-key-file, or nobody could read history")

	rules := core.Options{
		ViewerWindow: c.ViewerWindow, HistoryDays: c.HistoryDays, MaxStaleness: c.MaxStaleness, UniqueViewers: c.UniqueViewers,
		Access: access.Options{
			RateLimit: c.RateLimit, Services: entries(c.Services), RequireToken: len(keys.Writer) > 0, Tags: tags,
			PrivateHistory: private, PrivateEpisodeRankings: c.PrivateEpisodeRankings, PublicRankingViews: c.PublicRankingViews,
		},
	}
	for _, id := range rules.Access.Services {
		errs = append(errs, views.CheckID("an id in --services", id))
	}
	web := httpapi.Options{Keyring: access.NewKeyring(keys, time.Now), ClientIPHeader: c.ClientIPHeader, TagHeaders: tagHeaders, CacheMaxAge: c.CacheMaxAge}
	for _, entry := range entries(c.CORSOrigins) {
		origin, ok := parseOrigin(entry)
		must(ok, "--cors-origins: %q is not an origin; give a scheme and a host with no path, such as https://example.com, or * for all", entry)
		web.Origins = append(web.Origins, origin)
	}
	for _, entry := range entries(c.TrustedProxies) {
		prefix, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		must(err == nil, "--trusted-proxies: %q is not an address or a CIDR, such as 10.0.0.0/8", entry)
		web.TrustedProxies = append(web.TrustedProxies, prefix)
	}
	return rules, web, errors.Join(errs...)
}

var headerName = regexp.MustCompile(`^[\w-]*$`)

var originPattern = regexp.MustCompile(`^(\*|null|[a-z][a-z0-9+.-]*://(\*\.)?[a-z0-9._:\[\]-]+(:\*)?)$`)

// parseOrigin writes an origin as a browser sends it, which an address bar does not quite show.
func parseOrigin(entry string) (string, bool) {
	origin := strings.TrimSuffix(strings.ToLower(entry), "/")
	if strings.HasPrefix(origin, "https://") {
		origin = strings.TrimSuffix(origin, ":443")
	} else if strings.HasPrefix(origin, "http://") {
		origin = strings.TrimSuffix(origin, ":80")
	}
	return origin, originPattern.MatchString(origin) && strings.Count(origin, "*") <= 1
}

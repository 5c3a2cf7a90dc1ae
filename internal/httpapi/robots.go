package httpapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"viewcount/internal/ground/memo"
)

// robots tells crawlers and prefetches from readers.
type robots struct {
	crawlers *memo.Cache[string, bool] // by user agent, of which readers share few
}

func newRobots() robots {
	return robots{memo.New(memo.Options[string, bool]{MaximumSize: 4096})}
}

// sent reports whether a request comes from a crawler, or from a page that nobody has opened yet.
func (r robots) sent(h http.Header) bool {
	for _, name := range []string{"Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"} {
		if values := h[name]; values != nil && (strings.Contains(values[0], "prefetch") || strings.Contains(values[0], "preview")) {
			return true
		}
	}
	agent := h.Get("User-Agent")
	agent = agent[:min(len(agent), 512)]
	crawler, ok := r.crawlers.GetIfPresent(agent)
	if !ok {
		crawler = isCrawler(agent)
		r.crawlers.Set(strings.Clone(agent), crawler)
	}
	return crawler
}

// Marks are matched in lower case, in an agent that has a space added at each end. They are our own
// because the Go libraries that we measured add little but HTTP clients; docs/performance.md has the figures.
var (
	// A maker and a model may be any words, so they are taken out first. They follow Android's version and language.
	androidModel = regexp.MustCompile(`(andr[o0]id[^;()]*;(?: ?[a-z]{2}(?:[-_][a-z]{2})?;)?)[^;)]*`)
	// So are these devices, browsers and search apps.
	lookalikes = []string{"cubot", "airablebot", "compatible; msie", "yasearch", "yandexsearch", "sogousearch", "rakutenwebsearch", "android@", "securitypay,security", "up.link", ";index/"}
	// A machine that listens to every episode, often on a Mac and under a player's name.
	transcribers = []string{"transcri", "speech-to-text", "-stt/"}
	// A television, or an app on a reader's device, whatever its name.
	deviceStacks = []string{"hbbtv/", "smarttv", "smart-tv", "netcast", "viera", "cfnetwork/", "exoplayer", "dalvik/", "applecoremedia/", "alamofire/"}
	// What only a crawler calls itself.
	crawlerNames = []string{
		"bot/", "bot;", "bot)", "bot-", "bot.", "bot,", "bots", "crawl", "spider", "slurp", "scraper", "scrapy", "headless", "lighthouse",
		"phantomjs", "playwright", "puppeteer", "selenium", "googleother", "google-inspectiontool", "mediapartners", " yeti/", "daumoa", " subscribers",
		"pingdom", "importer", "podcastindex", "podcast sync", "compatible; podcast",
	}
	// A page inside an app. Its agent may hold any name of an app, a phone or a carrier.
	inAppBrowsers = []string{"; wv)", "inapp", "[fb", "instagram ", "kakaotalk", "electron/"}
	players       = []string{"pod", "cast", "player", "radio", "audio", "music", ".fm"}
	// An app's own agent names its system, as a browser's does.
	systems = []string{"android", "iphone", "ipad", "ios ", "ios/", "ios)", "ios;", "darwin", "windows", "mac os"}
	// The HTTP clients whose agents would otherwise read as a crawler's.
	httpClients = []string{
		"node-fetch", "cross-fetch", "minipass-fetch", "make-fetch-happen", "whatwg-node", "sindresorhus/got", "google-http", "google-api", "k6.io", "okhttp",
		"httpx", "restsharp", "php-curl-class", "guzzlehttp", "anyevent-http", "winhttp", "go-resty", "typhoeus", "mechanize/",
	}
	// What crawlers say that they do, how they give an address, and a few that do neither.
	crawlerHints = []string{
		"bot ", "bot_", "bot(", "bot:", "bot+", "robot", "scan", "monitor", "check", "preview", "fetch", "archiv", "index", "audit", "validat", "verif", "uptime", "probe", "search", "seo ", "seo-", "seo/",
		"feed", "rss", "parser", "finder", "analy", "inspect", "detect", "synthetic", "screenshot", "favicon", "hook", "link", "site", "optimiz", "security", "certificate",
		"http:", "https:", "www.", "@", ".com", ".net/", ".org", "compatible;", "compatible)", "-ai ", ".ai ", "-user/", "-agent/", "-agent)",
		"google-", "-google", "cloudflare-", "facebookexternalhit", "facebookcatalog", "meta-external", " whatsapp", "bluesky", "w3c", "datadog", "gtmetrix",
		" ptst/", "hotjar", "zabbix", "zgrab", "coccoc", "hatena", "newspaper/", "ips-agent", "appinsights", "dareboost", "datanyze", "acunetix", "hardenize", "silktide",
		"thousandeyes", "openvas", "whatweb", "nodeping", "uptrends", "updown.io", "catchpoint", "blackbox exporter", "outbrain", "disqus", "onebox",
		"github-camo", "imgproxy", "webcop", "gigablast", "brandwatch", "googleassociation", "ssl labs", "panopta", "lookup",
		// AI fetchers often send a bare name, with no version and no address.
		"-user ", "-extended ", "chatgpt", "openai", "claude", "anthropic", "perplexity", "notebooklm", "googleagent", "novaact", "newsai", "omgili", "img2dataset", "laion",
		"amazonbuyforme", "amazon-kendra", "amazon-quick",
	}
)

// isCrawler would rather count a crawler than lose a reader, so each kind of reader's mark is weighed
// before the hints that such a reader may show too.
func isCrawler(agent string) bool {
	agent = androidModel.ReplaceAllString(" "+strings.ToLower(agent)+" ", "$1")
	for _, name := range lookalikes {
		agent = strings.ReplaceAll(agent, name, "")
	}
	has := func(marks []string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(agent, mark) })
	}
	switch {
	case has(transcribers):
		return true
	case has(deviceStacks):
		return false
	case has(crawlerNames):
		return true
	case has(inAppBrowsers), has(players), has(httpClients), !strings.Contains(agent, "mozilla/") && has(systems):
		return false
	case strings.Contains(agent, "like gecko) mobile/") && !strings.Contains(agent, "compatible;"): // a page in an iPhone's app
		return false
	default:
		return has(crawlerHints)
	}
}

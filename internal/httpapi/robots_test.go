package httpapi

import (
	"testing"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/core"
)

// e2e/clients checks a public list of crawlers. These are the readers that look most like one.
func TestCrawlersAndPrefetchesDoNotCount(t *testing.T) {
	s := newSite(t, core.Options{}, Options{})
	const (
		iPhone  = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_2 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 "
		android = "Mozilla/5.0 (Linux; Android 14; SM-S918N Build/UP1A.231005.007; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/120.0.0.0 Mobile Safari/537.36 "
		chrome  = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36 "
	)
	phone := func(model string) string {
		return "Mozilla/5.0 (Linux; " + model + ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36"
	}
	for _, agent := range []string{
		"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "Mozilla/5.0 (compatible; Yeti/1.1; +https://naver.me/spd)",
		"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
		"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/120.0.0.0 Safari/537.36",
		"Twitterbot/1.0", "GoogleOther", chrome + "Chrome-Lighthouse", "Mozilla/5.0 (compatible; Google-InspectionTool/1.0;)",
		iPhone + "(compatible; YandexMobileBot/3.0; +http://yandex.com/bots)", "Overcast/1.0 Podcast Sync (12 subscribers; +http://overcast.fm/)",
		"Mozilla/5.0 (Linux; Android 8.0; Pixel 2 Build/OPD3.170816.012; Storebot-Google/1.0) Chrome/81.0.4044.138 Mobile Safari/537.36",

		"ChatGPT-User", "ChatGPT Agent", "Claude-User", "Claude-Web", "Perplexity-User", "MistralAI-User", "Manus-User", "NotebookLM", "GoogleAgent-Mariner", "Webzio-Extended",
		"PodcastTranscriber/1.0", "Overcast%20Transcriber/1 CFNetwork/3855.100.1 Darwin/25.0.0", "podcast-stt/1.0", "Podbean Importer", "Mozilla/5.0 (compatible; PodcastFetcher/1.0)",
	} {
		storetest.Equal(t, agent, s.post(increment, "User-Agent: "+agent), `{"data":{"incrementView":{"outcome":"NOT_A_VIEWER"}}}`)
	}
	for _, header := range []string{"Sec-Purpose: prefetch;prerender", "Purpose: prefetch"} {
		texttest.Expect(t, s.post(increment, header), "NOT_A_VIEWER")
	}
	readers := []string{
		chrome, "", "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1; Trident/6.0)",
		"Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36",
		phone("Android 7.0; M bot 60 Build/NRD90M"), phone("Android 8.1.0; XBot Junior"), phone("Android 6.0; POWER BOT"), phone("Android 13; Spider 8"),
		phone("U; Android 4.4.2; fr-fr; TLINK355"), phone("arm_64; Android 10; Beelink GT1"), phone("Android 10; K") + " YaSearchBrowser/9.20", phone("Android 10; K") + " (Ecosia android@143.0.0.0)",
		chrome + "HbbTV/1.5.1 (+DRM;BOTECH;ATV R1;1.0;;) FVC/5.0 (BOTECH;ATV R1;)", "HbbTV/1.5.1 (+DRM;Samsung;SmartTV2021;;) Tizen/6.0 (+TVPLUS+SmartHubLink) Chrome/76",
		"Mozilla/5.0 (Linux; Botech WZone) AppleWebKit/537.36 Chrome/77.0", "ChatGPT/1.2025.1 (Android 14; SM-S918N; build 1)",

		iPhone + "KAKAOTALK 10.4.5", iPhone + "Instagram 312.0.1.19.124 (iPhone15,2; iOS 17_2; en_US)", iPhone + "[FBAN/FBIOS;FBAV/445.0.0.35.117]",
		iPhone + "NAVER(inapp; search; 2000; 12.1.5)", iPhone + "[Pinterest/iOS]", iPhone + "[LinkedInApp]/9.29", iPhone + "Safari Line/13.21.0",
		iPhone + "Feedly/90.0", iPhone + "Webtoons.com/3.1", android + "MicroMessenger/8.0.47", android + "GoogleSearch/14.2", android + "Telegram-Android/11.2",

		"Overcast/3.0 (+http://overcast.fm/; iOS podcast app)", "Podbean/iOS (http://podbean.com) 5.2.0", "gPodder/3.10.21 (+http://gpodder.org/) Linux",
		"PodcastAddict/v5 (+https://podcastaddict.com/; Android podcast app)", "Fountain/0.3.8 ios https://www.fountain.fm", "Pocket Casts", "RSSRadio/9710",
		"AirableBot-Podcast/1.0 (+https://www.airablenow.com)", "Jam/1.11.1 Android/12 (www.listentojam.com)", "Spotify/8.7.10 iOS/15.3.1 (iPhone13,2)",
		"castero 0.9.5 <https://github.com/xgi/castero>", "AntennaPod/3.2.0", "Tweetbot/7.2 CFNetwork/1490.0.4 Darwin/23.2.0",

		"curl/8.5.0", "Wget/1.21", "okhttp/4.12.0", "Dart/3.3 (dart:io)", "Go-http-client/2.0", "python-requests/2.31.0", "axios/1.6.2", "node", "PostmanRuntime/7.36.0",
		"node-fetch/1.0 (+https://github.com/bitinn/node-fetch)", "got (https://github.com/sindresorhus/got)", "go-resty/2.11.0 (https://github.com/go-resty/resty)",
		"Mozilla/4.0 (compatible; Win32; WinHttp.WinHttpRequest.5)", "Apache-HttpClient/4.5.14 (Java/17.0.9)",
	}
	for _, agent := range readers {
		storetest.Equal(t, agent, s.post(increment, "User-Agent: "+agent), counted1)
	}
	s.expectCount(len(readers))
}

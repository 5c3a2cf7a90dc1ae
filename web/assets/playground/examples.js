// One example for each main job. Each runs on an empty store, and finds figures under the demo's ids.
// Lines are short, so that half of a laptop's screen shows them whole.

/** Midnight in UTC, some days from today. @param {number} days */
const midnight = (days) => `${new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10)}T00:00:00Z`;

const needsToken = `# Where history is private, as in the
# demo, put a token under Headers.`;

/** @type {Record<string, string>} */
export const examples = {
  Count: `# Press Ctrl+Enter to count a view.
# Ids are yours to choose: nothing
# has to be registered.
mutation Count {
  incrementView(
    serviceId: "webtoon"
    contentId: "moon-diner"
    episodeId: "ep-1"
  ) {
    outcome
    episode { viewCount }
  }
}
`,
  Read: `# An episode that was never viewed is 0.
query Read {
  episodes(
    serviceId: "webtoon"
    keys: [
      {contentId: "moon-diner"
       episodeId: "ep-1"}
      {contentId: "moon-diner"
       episodeId: "ep-2"}
    ]
  ) {
    episodeId
    viewCount
  }
}
`,
  History: `# Views by the day, in any time zone.
${needsToken}
query History {
  content(
    serviceId: "webtoon"
    contentId: "moon-diner"
  ) {
    viewCount
    history(
      from: "${midnight(-6)}"
      to: "${midnight(1)}"
      step: DAY
      timeZone: "UTC"
    ) {
      start
      views
    }
  }
}
`,
  Report: `# Each episode's views in a span,
# in reading order.
${needsToken}
query Report {
  content(
    serviceId: "webtoon"
    contentId: "moon-diner"
  ) {
    episodes(orderBy: NATURAL) {
      totalCount
      nodes {
        episodeId
        views(
          from: "${midnight(-29)}"
          to: "${midnight(1)}"
        )
      }
    }
  }
}
`,
  Rank: `# A ranking is up to a minute old.
${needsToken}
query Rank {
  topContents(
    serviceId: "webtoon"
    period: LAST_7_DAYS
  ) {
    asOf
    entries {
      rank
      previousRank
      views
      content { contentId }
    }
  }
}
`,
  Follow: `# Run this, then count a view from
# another window.
subscription Follow {
  episodeChanged(
    serviceId: "webtoon"
    contentId: "moon-diner"
    episodeId: "ep-1"
  ) {
    viewCount
  }
}
`,
  Correct: `# This takes away an episode's views
# in a span. It needs an admin's token,
# under Headers, below:
# {"Authorization": "Bearer TOKEN"}
# A key clears once, so the playground
# fills in $newKey afresh at each run.
mutation Correct($newKey: ID!) {
  clearViews(
    serviceId: "webtoon"
    contentId: "moon-diner"
    episodeId: "ep-1"
    from: "${midnight(0)}"
    to: "${midnight(1)}"
    reason: "Views from the playground"
    idempotencyKey: $newKey
  ) {
    actor
    views
  }
}
`,
};

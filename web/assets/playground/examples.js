// One example for each main job. Each runs on an empty store, and finds figures under the demo's ids.
// Lines are short, so that half of a laptop's screen shows them whole.

/** Midnight in UTC, some days from today. @param {number} days */
const midnight = (days) => `${new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10)}T00:00:00Z`;

/** The year and month in Seoul, where the demo closes its months. @param {number} months from this one */
function month(months) {
  const today = new Date(Date.now() + 9 * 3_600_000);
  return new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + months)).toISOString().slice(0, 7);
}

const needsAdmin = "# Put an admin's token under Headers.";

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
  Describe: `# Names, groups and a reading order.
${needsAdmin}
mutation Describe {
  describe(
    serviceId: "webtoon"
    entries: [
      {contentId: "moon-diner"
       name: "Moon Diner"
       groups: ["creator:Han Areum"
                "genre:comedy"]}
      {contentId: "moon-diner"
       episodeId: "ep-1"
       name: "First order"
       position: 1}
    ]
  )
}
`,
  Breakdown: `# Views by a tag. The demo declares it,
# and so does --tag country=KR,JP,US.
${needsToken}
query Breakdown {
  content(
    serviceId: "webtoon"
    contentId: "moon-diner"
  ) {
    name
    breakdown(
      by: "country"
      from: "${midnight(-6)}"
      to: "${midnight(1)}"
    ) {
      value
      views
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
  Defer: `# A deferred view is stored now, and
# counted within seconds, for far less.
# Run it twice: the reader counts once.
mutation Defer($newKey: ID!) {
  incrementView(
    serviceId: "webtoon"
    contentId: "moon-diner"
    episodeId: "ep-3"
    viewerId: "reader-17"
    idempotencyKey: $newKey
    deferred: true
  ) {
    outcome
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
    id
  }
}
`,
  Revert: `# This undoes a correction. Paste in
# the id that Correct answered with.
${needsAdmin}
mutation Revert($newKey: ID!) {
  revertCorrection(
    serviceId: "webtoon"
    id: "ITS_ID"
    reason: "They were real readers"
    idempotencyKey: $newKey
  ) {
    kind
    views
  }
}
`,
  DryRun: `# What a clearing would take: here, all
# past 5 views in a quarter hour.
# It changes nothing.
${needsAdmin}
mutation DryRun($newKey: ID!) {
  clearViews(
    serviceId: "webtoon"
    contentId: "moon-diner"
    from: "${midnight(-1)}"
    to: "${midnight(1)}"
    above: 5
    dryRun: true
    reason: "Only a look"
    idempotencyKey: $newKey
  ) {
    views
  }
}
`,
  CloseMonth: `# This fixes last month's figures FOR
# GOOD. Run again, as in the demo, it
# answers with the same statement.
${needsAdmin}
mutation CloseMonth {
  closeStatement(
    serviceId: "webtoon"
    name: "${month(-1)}"
    from: "${month(-1)}-01T00:00:00+09:00"
    to: "${month(0)}-01T00:00:00+09:00"
  ) {
    name
    views
    adjustments
    digest
  }
}
`,
  Statement: `# A closed month. Put an analyst's or
# an admin's token under Headers: a
# creator's sees their own lines alone.
query Statement {
  service(serviceId: "webtoon") {
    statement(name: "${month(-1)}") {
      views
      adjustments
      lines(contentId: "moon-diner") {
        nodes {
          episodeId
          tags { name value }
          adjusts
          views
        }
      }
    }
  }
}
`,
};

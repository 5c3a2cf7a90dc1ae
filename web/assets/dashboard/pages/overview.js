// A service at a glance, or one of its groups, such as a genre or a creator. A creator's token makes it their studio.

import { h, idText } from "../../dom.js";
import { historyCard } from "../cards/history.js";
import { membersCard } from "../cards/members.js";
import { rankingCard } from "../cards/rankings.js";
import { todayCard } from "../cards/today.js";
import { trendingCard } from "../cards/trending.js";
import { ownGroups, ownTitles } from "../groups.js";
import { groupParts } from "../names.js";
import { heading } from "../parts.js";
import { session } from "../session.js";

/** @import { Page } from "../page.js" */

/** @param {Page} page */
export function overview(page) {
  const { service, where } = page.state;
  const group = page.state.group || (ownGroups()?.length === 1 ? ownGroups()?.[0] : undefined);
  const subject = { service, where, group, contents: group ? undefined : ownTitles() };
  const { kind, label } = groupParts(group ?? "");
  const above = ownTitles() ? "Studio" : group ? h("bdi", { className: "kind" }, kind || "Group") : "Service";
  return [
    heading(above, idText(label || (subject.contents && session.sub) || service)),
    todayCard(page, subject),
    trendingCard(page, subject),
    rankingCard(page, subject, "Title"),
    rankingCard(page, subject, "Episode"),
    historyCard(page, subject).element,
    group || subject.contents ? membersCard(page, subject) : "",
  ];
}

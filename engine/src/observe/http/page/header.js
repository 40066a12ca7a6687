// The header: the choice of feed, the worst state of any feed, and the token.

import { byId, element, fill, setText } from "./dom.js";
import { counted, duration, number, utc } from "./format.js";

const LEVELS = ["ok", "idle", "warning", "error"];

function showState(level, text) {
  byId("state").dataset.level = level;
  setText(byId("state"), text);
  document.title = level === "error" ? "(!) geosluice" : "geosluice";
}

function showWorstState(feeds) {
  const rank = (feed) => LEVELS.indexOf(feed.state.level);
  const [worst, ...others] = [...feeds].sort((one, other) => rank(other) - rank(one));
  const { level, text } = worst.state;
  if (others.length === 0) {
    showState(level, text);
  } else if (level === "ok") {
    showState(level, `all ${feeds.length} feeds are running`);
  } else {
    const troubled = others.filter((feed) => rank(feed) >= LEVELS.indexOf("warning")).length;
    const more = troubled > 0 ? `; ${counted(troubled, "other feed")} in trouble` : "";
    showState(level, `${worst.name}: ${text}${more}`);
  }
}

function feedOption({ name, state }) {
  return element("option", state.level === "ok" ? name : `${name} (${state.level})`);
}

function totals(feed) {
  const parts = [counted(feed.events, "event"), counted(feed.rejects, "reject")];
  for (const key of ["uncommitted", "filtered", "skipped"]) {
    if (feed[key] > 0) {
      parts.push(`${number(feed[key])} ${key}`);
    }
  }
  return parts.join(", ");
}

export function showHeader(status, index, wasTokenSent) {
  fill(byId("feed"), status.feeds.map(feedOption));
  if (byId("feed").selectedIndex !== index) {
    byId("feed").selectedIndex = index;
  }
  showWorstState(status.feeds);
  setText(byId("totals"), totals(status.feeds[index]));
  byId("login").hidden = !(status.locked && status.has_token);
  setText(byId("refusal"), wasTokenSent && status.locked ? "The token was refused." : "");
}

// `status` is the last answer, if there has been one.
export function showSilence(status, silentMillis, reason) {
  const why = reason ? ` (${reason})` : "";
  const shown = status ? `; this is the state at ${utc(status.time)}` : "";
  showState("error", `no answer for ${duration(silentMillis)}${why}${shown}`);
}

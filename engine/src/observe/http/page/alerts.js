// The list of the latest alerts, newest first.

import { byId, element, fill } from "./dom.js";
import { age, utc } from "./format.js";

function describeAlert({ alert, step, fence }) {
  return `${alert.replace("_", " ")}: ${fence ?? step}`;
}

function entry(alert, trackName, now) {
  const time = element("time", age(alert.time, now));
  time.title = utc(alert.time);
  const button = element("button", time, element("b", trackName ?? alert.track_id), " ", describeAlert(alert));
  button.dataset.track = alert.track_id;
  return button;
}

// `names` has the name of each track that has one, by its id.
export function showAlerts(feed, names, now) {
  const hasAlerts = feed.sinks.some((sink) => sink.stream === "alerts") && "latest_alerts" in feed;
  byId("alerts-heading").hidden = !hasAlerts;
  byId("alerts").hidden = !hasAlerts;
  const entries = (feed.latest_alerts ?? []).map((alert) => entry(alert, names.get(alert.track_id), now));
  fill(byId("alerts"), entries.length > 0 ? entries : [element("small", "None since the feed started.")]);
}

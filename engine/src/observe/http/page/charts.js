// The figures of one feed: its charts, its sinks and its definition.

import { byId, element, fill, row, setText } from "./dom.js";
import { counted, number } from "./format.js";

const WIDTH = 300;
const HEIGHT = 40;
const MARGIN = 2;

function showChart(key, history, isKnown) {
  const values = history.map((point) => point[key]);
  const top = Math.max(...values, Number.EPSILON);
  const step = WIDTH / Math.max(values.length - 1, 1);
  const y = (value) => HEIGHT - MARGIN - ((HEIGHT - 2 * MARGIN) * value) / top;
  const points = values.map((value, index) => `${index * step},${y(value)}`);
  byId(key).querySelector("polyline").setAttribute("points", points.join(" "));
  setText(byId(key).querySelector("b"), isKnown ? number(values.at(-1) ?? 0) : "unknown");
}

function sinkRow({ name, stream, state, events, lag }, isLagKnown) {
  const condition = element("span", state?.text ?? (isLagKnown ? `lag ${number(lag)}` : "lag unknown"));
  if (state) {
    condition.dataset.level = state.level;
  }
  return row(name, counted(events, stream === "alerts" ? "alert" : "event"), condition);
}

// While the process does not answer, the last figures are not the present ones.
export function showFigures(feed, isCurrent) {
  const isLagKnown = isCurrent && feed.lag_is_known;
  showChart("rate", feed.history, isCurrent);
  showChart("lag", feed.history, isLagKnown);
  showChart("p99_ms", feed.history, isCurrent);
  const sinks = feed.sinks.map((sink) => sinkRow(sink, isLagKnown));
  fill(byId("sinks"), sinks);
  const fields = (feed.definition ?? []).map(({ name, type, tag }) => row(name, type, tag));
  fill(byId("definition"), fields);
}

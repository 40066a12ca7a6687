// Asks for the status once a second. Data reaches the page only as text nodes.

import { Atlas } from "./map.js";

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
export const atlas = new Atlas(byId("map"), showTrack);
let definition = [];

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

// What has not changed is left alone, so that text stays selected.
function fill(id, children) {
  if (byId(id).textContent !== children.map((child) => child.textContent).join("")) byId(id).replaceChildren(...children);
}

function rows(all) {
  return all.map((cells) => element("tr", ...cells.map((cell) => element("td", cell ?? ""))));
}

function showTrack() {
  const track = atlas.tracks.find(({ id }) => id === atlas.chosen);
  byId("track").hidden = !track;
  fill("track", rows((track?.values ?? []).map((value, at) => [definition[at]?.name, value ?? "null"])));
}

function showChart(history, key) {
  const values = history.map((point) => point[key]);
  const top = Math.max(...values, 1e-9);
  const step = 300 / Math.max(values.length - 1, 1);
  byId(key).firstChild.setAttribute("points", values.map((value, at) => `${at * step},${39 - (36 * value) / top}`).join(" "));
  byId(`${key}-now`).textContent = number(values.at(-1) ?? 0);
}

function sinkCells({ name, trouble, events, lag }) {
  return [name, `${number(events)} events`, trouble ?? `lag ${number(lag)}`];
}

function reject({ sink, field, cause, reason, file, topic, partition, offset, record, raw, raw_base64 }) {
  const place = offset === undefined ? (file ?? topic) : `${topic}, partition ${partition}, offset ${offset}`;
  return element("li", element("b", field ?? cause), " ", sink ? `${sink}: ${reason}` : reason, element("small", `${place}, record ${record}: ${raw ?? raw_base64}`));
}

function showState(text, isBad) {
  byId("state").textContent = text;
  byId("state").classList.toggle("bad", isBad);
}

async function get(path) {
  const token = byId("token").value.trim();
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  return response.json();
}

async function refresh() {
  const { feeds, locked } = await get("status");
  fill("feed", feeds.map(({ name }) => element("option", name)));
  const index = byId("feed").selectedIndex;
  const feed = feeds[index];
  const trouble = feed.trouble ?? (feed.ready ? feed.warnings[0] : "not reading");
  showState(trouble ?? "running", Boolean(trouble));
  byId("totals").textContent = `${number(feed.events)} events, ${number(feed.uncommitted)} more uncommitted, ${number(feed.rejects)} rejects, ${number(feed.filtered)} filtered, ${number(feed.skipped)} skipped`;
  byId("token").hidden = !locked;
  for (const key of ["rate", "lag", "p99_ms"]) showChart(feed.history, key);
  fill("sinks", rows(feed.sinks.map(sinkCells)));
  definition = feed.definition ?? [];
  fill("definition", rows(definition.map(({ name, type, tag }) => [name, type, tag])));
  fill("rejects", (feed.latest_rejects ?? []).map(reject));
  const wasEmpty = !atlas.tracks.length;
  atlas.tracks = locked ? [] : await get(`tracks/${index}`);
  byId("count").textContent = `${number(atlas.tracks.length)} tracks`;
  if (wasEmpty) atlas.fit();
  atlas.draw();
  showTrack();
}

byId("zoom-in").onclick = () => atlas.zoom(2);
byId("zoom-out").onclick = () => atlas.zoom(0.5);
byId("fit").onclick = () => atlas.fit();
byId("feed").onchange = () => (atlas.tracks = []);

(function poll() {
  const done = document.hidden ? Promise.resolve() : refresh();
  done.catch(() => showState("no answer", true)).finally(() => setTimeout(poll, 1000));
})();

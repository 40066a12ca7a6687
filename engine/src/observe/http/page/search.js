// Finds tracks by any of their fields, and lists them.

import { byId, element, fill, setText } from "./dom.js";
import { counted, isStale, number, trackAge } from "./format.js";

const LISTED_MAX = 200;
const byNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// Case and accents do not count.
function plain(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function searchWords() {
  return plain(byId("search").value).split(/\s+/).filter(Boolean);
}

// People know a vessel or vehicle by a name rather than by its id, if the feed has such a field.
export function trackNames(tracks, definition) {
  const column = definition.findIndex(({ name, type }) => type === "string" && /name$|^label$/i.test(name));
  const named = tracks.filter((track) => track.values[column] && track.values[column] !== track.id);
  return new Map(named.map((track) => [track.id, track.values[column]]));
}

// The tracks that have each word of the search in some field. A track whose id is the search comes first, and then
// those that have it as the whole of a field, since a short number is a part of many times and coordinates.
export function search(tracks) {
  const words = searchWords();
  const phrase = words.join(" ");
  const matches = [];
  for (const track of tracks) {
    const texts = words.length > 0 ? [track.id, ...track.values].map((value) => plain(value ?? "")) : [];
    if (words.every((word) => texts.some((text) => text.includes(word)))) {
      const exact = texts.indexOf(phrase);
      const found = exact >= 0 ? exact : texts.findIndex((text) => text.includes(words[0]));
      const rank = exact < 0 ? 2 : Math.min(exact, 1);
      matches.push({ track, rank, column: found - 1 });
    }
  }
  return matches.sort((one, other) => one.rank - other.rank || byNaturalOrder(one.track.id, other.track.id));
}

function entry({ track, column }, { definition, names, chosenId, now }) {
  let note = names.get(track.id);
  if (column >= 0 && track.values[column] !== note) {
    note = `${definition[column]?.name}: ${track.values[column]}`;
  }
  const button = element("button", element("time", trackAge(track, now)), element("b", track.id), " ", note);
  button.dataset.track = track.id;
  button.classList.toggle("stale", isStale(track, now));
  button.setAttribute("aria-pressed", track.id === chosenId);
  return button;
}

function summary(matches, { tracks, feed, now }) {
  let text = counted(tracks.length, "track");
  if (searchWords().length > 0) {
    text = `${number(matches.length)} of ${text}`;
  }
  const stale = matches.filter(({ track }) => isStale(track, now)).length;
  if (stale > 0) {
    text += `, ${number(stale)} older than 10 min`;
  }
  if (feed.tracks_capped) {
    text += ". The feed has more tracks than this page can hold.";
  }
  return text;
}

export function showList(matches, view) {
  setText(byId("count"), summary(matches, view));
  const entries = matches.slice(0, LISTED_MAX).map((match) => entry(match, view));
  if (matches.length > LISTED_MAX) {
    entries.push(element("small", `${number(matches.length - LISTED_MAX)} more; search to narrow the list.`));
  }
  fill(byId("tracks"), entries);
}

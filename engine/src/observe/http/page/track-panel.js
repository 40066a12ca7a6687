// The fields of the chosen track. The panel stands beside the map, and covers none of it.

import { byId, element, fill, row, setText } from "./dom.js";
import { age, isStale } from "./format.js";

function ages(track, now) {
  const read = `read ${age(track.received, now)}`;
  return track.time === null ? `No event time; ${read}` : `Event time ${age(track.time, now)}; ${read}`;
}

export function showTrack({ tracks, chosenId, definition, now }) {
  byId("track").hidden = chosenId === null;
  if (chosenId === null) {
    return;
  }
  const track = tracks.find(({ id }) => id === chosenId);
  setText(byId("track-id"), chosenId);
  setText(byId("track-age"), track ? ages(track, now) : "This track is not on the map now.");
  byId("track").classList.toggle("stale", !track || isStale(track, now));
  const values = track?.values ?? [];
  const rows = values.map((value, column) => row(definition[column]?.name, value ?? element("small", "null")));
  if (track && values.length < definition.length) {
    rows.push(row("…", element("small", `${definition.length - values.length} more fields are left out`)));
  }
  fill(byId("track-fields"), rows);
}

// Says why the map is empty, and what it leaves out.

import { byId, setNotice } from "./dom.js";
import { counted, number } from "./format.js";

function whyLocked(status) {
  if (status.has_token) {
    return "Enter the token to see events.";
  }
  return "Without a token, events are shown only to a browser on the feed's own machine, with no proxy in between. " +
    "Start geosluice with GEOSLUICE_HTTP_TOKEN set.";
}

function whyEmpty(status, feed) {
  const fields = feed.definition ?? [];
  if (status.locked) {
    return whyLocked(status);
  }
  if (fields.length > 0 && !fields.some(({ type }) => type.startsWith("geometry"))) {
    return "The events have no geometry. Set geometry.x and geometry.y in the feed file.";
  }
  if (feed.state.level === "error") {
    return `Nothing to show: ${feed.state.text}.`;
  }
  if (feed.records_read === 0) {
    return "No record has arrived since the feed started. The map shows only what this process has read.";
  }
  const records = `${counted(feed.records_read, "record")} read`;
  if (feed.events_read === 0) {
    return `${records}, but none has been delivered: they are filtered or rejected.`;
  }
  return `${records}, but no event has a location.`;
}

function omissions({ feed, tracks, fenceSteps }, tilesFail) {
  const notices = [];
  if (feed.tracks_capped && tracks.length > 0) {
    notices.push(`Capped: only ${number(tracks.length)} of the feed's tracks are shown.`);
  }
  for (const { step, count, fences } of fenceSteps.filter(({ count, fences }) => fences.length < count)) {
    notices.push(`Capped: only ${number(fences.length)} of the ${number(count)} fences of ${step} are shown.`);
  }
  const drawings = [...tracks.map((track) => track.shape), ...fenceSteps.flatMap((step) => step.fences)];
  if (drawings.some((drawing) => drawing?.simplified)) {
    notices.push("Some shapes are simplified.");
  }
  if (tilesFail) {
    notices.push("The street map's tiles fail to load.");
  }
  return notices.join(" ");
}

export function showNotices(status, view, tilesFail) {
  const isEmpty = view.tracks.length === 0 && view.isLoaded;
  setNotice(byId("empty"), isEmpty ? whyEmpty(status, view.feed) : "");
  setNotice(byId("notices"), omissions(view, tilesFail));
}

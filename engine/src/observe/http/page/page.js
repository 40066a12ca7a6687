// Asks for the status once a second, and shows the last answer with its age.

import { showAlerts } from "./alerts.js";
import { get, setToken, token } from "./api.js";
import { showFigures } from "./charts.js";
import { byId, onButton } from "./dom.js";
import { showHeader, showSilence } from "./header.js";
import { TrackMap } from "./map.js";
import { showNotices } from "./notices.js";
import { showRejects } from "./rejects.js";
import { search, showList, trackNames } from "./search.js";
import { showTrack } from "./track-panel.js";

const POLL_MILLIS = 1000;
const SILENT_AFTER_MILLIS = 3500;

export const map = new TrackMap(choose);

let status = null;
// By the browser's clock, which need not agree with the server's.
let answeredAt = Date.now();
let wasTokenSent = false;
let failure = "";
let selection = newSelection(Number(location.hash.slice(1)) || 0);
let wake = () => {};

// What belongs to the feed that is shown.
function newSelection(index) {
  return { index, isLoaded: false, tracks: [], fenceSteps: [], fenceVersion: null, chosenId: null };
}

function render() {
  const silentMillis = Date.now() - answeredAt;
  const isCurrent = silentMillis < SILENT_AFTER_MILLIS;
  document.body.classList.toggle("silent", !isCurrent);
  if (!isCurrent) {
    showSilence(status, silentMillis, failure);
  } else if (status) {
    showHeader(status, selection.index, wasTokenSent);
  }
  if (status) {
    renderFeed(status.feeds[selection.index], status.time + silentMillis, isCurrent);
  }
}

function renderFeed(feed, now, isCurrent) {
  const definition = feed.definition ?? [];
  const names = trackNames(selection.tracks, definition);
  const view = { ...selection, feed, definition, names, now };
  const matches = search(selection.tracks);
  showFigures(feed, isCurrent);
  showRejects(feed, now);
  showAlerts(feed, names, now);
  showList(matches, view);
  showTrack(view);
  map.showAlerts(feed.latest_alerts ?? []);
  map.showTracks(matches, view);
  showNotices(status, view, map.tilesFail);
}

// The status is shown only with the tracks that belong to it, so a failure of either leaves the page silent.
async function refresh() {
  const hasToken = token() !== "";
  const answer = await get("status");
  const arrivedAt = Date.now();
  if (!answer.feeds[selection.index]) {
    selection = newSelection(0);
  }
  const asked = selection;
  const feed = answer.feeds[asked.index];
  const fenceVersion = answer.locked ? null : `${feed.started} ${feed.fence_loads}`;
  let fenceSteps = asked.fenceSteps;
  if (fenceVersion !== asked.fenceVersion) {
    fenceSteps = answer.locked ? [] : await get(`fences/${asked.index}`);
  }
  const tracks = answer.locked ? [] : await get(`tracks/${asked.index}`);
  // The user may have chosen another feed meanwhile.
  if (asked !== selection) {
    return;
  }
  if (fenceSteps !== asked.fenceSteps) {
    map.showFences(fenceSteps);
  }
  Object.assign(selection, { isLoaded: true, tracks, fenceSteps, fenceVersion });
  map.useTiles(answer.map_tiles);
  status = answer;
  wasTokenSent = hasToken;
  answeredAt = arrivedAt;
}

async function poll() {
  for (;;) {
    const pause = new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, POLL_MILLIS);
    });
    if (!document.hidden) {
      try {
        await refresh();
        failure = "";
      } catch (error) {
        failure = error.message.startsWith("HTTP") ? error.message : "";
      }
      render();
    }
    await pause;
  }
}

function choose(id) {
  selection.chosenId = id;
  render();
}

function chooseAndCentre(id) {
  choose(id);
  map.centreOn(id);
}

byId("feed").addEventListener("change", () => {
  selection = newSelection(byId("feed").selectedIndex);
  history.replaceState(null, "", `#${selection.index}`);
  byId("search").value = "";
  map.reset();
  render();
  wake();
});
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  byId("token").value = "";
  wake();
});
byId("search").addEventListener("input", render);
byId("search").addEventListener("keydown", ({ key }) => {
  const [first] = key === "Enter" ? search(selection.tracks) : [];
  if (first) {
    chooseAndCentre(first.track.id);
  }
});
onButton(byId("tracks"), ({ track }) => chooseAndCentre(track));
onButton(byId("alerts"), ({ track }) => chooseAndCentre(track));
byId("close-track").addEventListener("click", () => choose(null));
byId("fit").addEventListener("click", () => map.fit());
document.addEventListener("visibilitychange", () => wake());

// A request to a suspended process hangs, so the age of the last answer needs a timer of its own.
setInterval(() => {
  if (!document.hidden && Date.now() - answeredAt >= SILENT_AFTER_MILLIS) {
    render();
  }
}, POLL_MILLIS / 2);

poll();
map.loadOfflineMap();

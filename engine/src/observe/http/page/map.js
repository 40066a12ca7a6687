// The map: tracks, fences and alerts over the offline map or a street map.

import { offlineLayer } from "./basemap.js";
import { byId, element, setText } from "./dom.js";
import { isStale, trackAge } from "./format.js";
import { Overlay } from "./overlay.js";
import { Labels } from "./places.js";
import { boxOf, centreOf, enclose, latLng, turnTowards, unwrapParts } from "./shapes.js";

const FIT_ZOOM_MAX = 13;
const COLOURS = { fresh: "#4fd1c5", stale: "#8793a0", chosen: "#ffe066", outline: "#0b1219" };
const FENCE_STYLE = { color: "#b794f4", weight: 1.5, fillOpacity: 0.12 };
const ALERT_STYLE = { color: "#f6ad55", weight: 2, fill: false, radius: 9 };

function dot(position) {
  return [{ polygon: false, radius: 0, paths: [[position]] }];
}

function located(parts) {
  const unwrapped = unwrapParts(parts);
  return { parts: unwrapped, box: boxOf(unwrapped) };
}

function trackStyle(colour, isDot, isMatch) {
  const opacity = isMatch ? 1 : 0.15;
  if (isDot) {
    const radius = colour === COLOURS.chosen ? 7 : 4.5;
    return { color: COLOURS.outline, weight: 1, opacity, fillColor: colour, fillOpacity: opacity, radius };
  }
  return { color: colour, weight: 3, opacity, fillOpacity: 0.25 * opacity, radius: 4.5 };
}

export class TrackMap {
  #onChoose;
  #labels;
  #fences;
  #alerts;
  #tracks;
  #places = null;
  #streets = null;
  // Until the user moves the map, it keeps all tracks in view.
  #follows = true;
  #isFitted = false;
  tilesFail = false;

  constructor(onChoose) {
    this.#onChoose = onChoose;
    const renderer = L.canvas({ tolerance: 4 });
    this.leaflet = L.map("map", { renderer, center: [20, 0], zoom: 2, minZoom: 1, maxZoom: 18, zoomSnap: 0.25 });
    this.leaflet.attributionControl.setPrefix("Leaflet");
    L.control.scale({ imperial: false }).addTo(this.leaflet);
    this.#labels = new Labels(this.leaflet);
    this.#fences = new Overlay(this.leaflet, { isBehind: true });
    this.#alerts = new Overlay(this.leaflet);
    this.#tracks = new Overlay(this.leaflet);

    for (const gesture of ["pointerdown", "wheel", "keydown"]) {
      byId("map").addEventListener(gesture, () => (this.#follows = false), { capture: true, passive: true });
    }
    new ResizeObserver(() => this.leaflet.invalidateSize()).observe(byId("map"));
    this.leaflet.on("mousemove", (event) => showCoordinates(event.latlng));
    this.leaflet.on("moveend mouseout", () => showCoordinates(this.leaflet.getCenter()));
    showCoordinates(this.leaflet.getCenter());
  }

  // These are large, so the rest of the page does not wait for them.
  async loadOfflineMap() {
    const [land, places] = await Promise.all([getFile("land.json"), getFile("places.json")]);
    offlineLayer(land).addTo(this.leaflet);
    this.#places = places;
    this.#showPlaces();
  }

  // The offline map stays underneath, and shows wherever a tile fails.
  useTiles(tiles) {
    if (!tiles || this.#streets) {
      return;
    }
    // Leaflet takes the credit for HTML.
    const attribution = element("span", tiles.attribution).innerHTML;
    this.#streets = L.tileLayer(tiles.url, { attribution, zIndex: 2 }).addTo(this.leaflet);
    this.#streets.on("tileload tileerror", ({ type }) => {
      if (this.tilesFail !== (type === "tileerror")) {
        this.tilesFail = type === "tileerror";
        this.#showPlaces();
      }
    });
    this.#showPlaces();
  }

  #showPlaces() {
    this.#labels.setPlaces(this.#streets && !this.tilesFail ? null : this.#places);
  }

  showFences(steps) {
    const items = [];
    for (const { step, fences } of steps) {
      for (const { id, parts } of fences.filter((fence) => fence.parts.length > 0)) {
        items.push({ key: items.length, name: id, label: `${step}: ${id}`, style: FENCE_STYLE, ...located(parts) });
      }
    }
    this.#fences.show(items);
    this.#labels.setFences(items);
  }

  showAlerts(alerts) {
    const placed = alerts.filter((alert) => alert.position);
    this.#alerts.show(placed.map(({ position }, key) => ({ key, style: ALERT_STYLE, ...located(dot(position)) })));
  }

  showTracks(matches, { tracks, names, chosenId, now }) {
    const matching = new Set(matches.map(({ track }) => track));
    const item = (track) => {
      let colour = isStale(track, now) ? COLOURS.stale : COLOURS.fresh;
      if (track.id === chosenId) {
        colour = COLOURS.chosen;
      }
      const parts = track.shape?.parts.length > 0 ? track.shape.parts : dot(track.position);
      const isMatch = matching.has(track);
      return {
        key: track.id,
        isMatch,
        label: `${names.get(track.id) ?? track.id}, ${trackAge(track, now)}`,
        style: trackStyle(colour, !track.shape, isMatch || track.id === chosenId),
        onClick: () => this.#onChoose(track.id),
        ...located(parts),
      };
    };
    this.#tracks.show(tracks.map(item));
    this.#tracks.bringToFront(chosenId);
    this.#follow();
  }

  // For another feed.
  reset() {
    this.showFences([]);
    this.#tracks.show([]);
    this.#follows = true;
    this.#isFitted = false;
  }

  #follow() {
    const hasTracks = this.#tracks.items.length > 0;
    if (this.#follows && (!this.#isFitted || !this.#boxesToFit().every((box) => this.#isInView(box)))) {
      this.fit();
      this.#isFitted = hasTracks;
    }
  }

  #boxesToFit() {
    const matches = this.#tracks.items.filter((item) => item.isMatch);
    const items = [matches, this.#tracks.items, this.#fences.items].find((list) => list.length > 0);
    return (items ?? []).map((item) => item.box);
  }

  #placeOf(box) {
    const centre = centreOf(box);
    return latLng(centre, turnTowards(centre[0], this.leaflet.getCenter().lng));
  }

  #isInView(box) {
    return this.leaflet.getBounds().contains(this.#placeOf(box));
  }

  fit() {
    const boxes = this.#boxesToFit();
    if (boxes.length > 0) {
      const { west, south, east, north } = enclose(boxes);
      const bounds = L.latLngBounds([south, west], [north, east]);
      this.leaflet.fitBounds(bounds, { padding: [40, 40], maxZoom: FIT_ZOOM_MAX, animate: false });
    }
  }

  centreOn(id) {
    const item = this.#tracks.items.find(({ key }) => key === id);
    if (item) {
      this.#follows = false;
      this.leaflet.panTo(this.#placeOf(item.box), { animate: false });
    }
  }
}

async function getFile(path) {
  const response = await fetch(path);
  return response.json();
}

function showCoordinates(place) {
  const { lat, lng } = place.wrap();
  const degrees = (value, positive, negative) => `${Math.abs(value).toFixed(5)}° ${value < 0 ? negative : positive}`;
  setText(byId("coordinates"), `${degrees(lat, "N", "S")}, ${degrees(lng, "E", "W")}`);
}

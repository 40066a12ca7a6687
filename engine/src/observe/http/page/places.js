// Names on the map: of fences, countries and towns. The larger come first, and no two overlap.

import { element } from "./dom.js";
import { centreOf, latLng, pixelSize, turnTowards } from "./shapes.js";

const LABELS_MAX = 40;
const COUNTRY_ZOOM_MAX = 5;
const TOWN_ZOOM_MIN = 4;
const FENCE_PIXELS_MIN = 10;
const NAME_LENGTH_MAX = 30;
// The room that a label takes, in pixels.
const LETTER_WIDTH = 7;
const SPACING = 24;

export class Labels {
  #map;
  #group;
  #places = null;
  #fences = [];

  constructor(map) {
    this.#map = map;
    // Names lie under the tracks.
    map.createPane("labels").style.zIndex = 300;
    this.#group = L.layerGroup().addTo(map);
    map.on("moveend", () => this.#refresh());
  }

  // Null hides them.
  setPlaces(places) {
    this.#places = places;
    this.#refresh();
  }

  setFences(fences) {
    this.#fences = fences;
    this.#refresh();
  }

  *#candidates() {
    const zoom = this.#map.getZoom();
    for (const fence of this.#fences) {
      if (pixelSize(fence, zoom) >= FENCE_PIXELS_MIN) {
        yield { kind: "fence", name: fence.name, position: centreOf(fence.box) };
      }
    }
    if (this.#places && zoom <= COUNTRY_ZOOM_MAX) {
      yield* placesOf("country", this.#places.countries);
    }
    if (this.#places && zoom >= TOWN_ZOOM_MIN) {
      yield* placesOf("town", this.#places.towns);
    }
  }

  #refresh() {
    this.#group.clearLayers();
    const view = this.#map.getBounds();
    const centre = view.getCenter().lng;
    const taken = [];
    for (const { kind, name, position } of this.#candidates()) {
      const place = latLng(position, turnTowards(position[0], centre));
      if (!view.contains(place)) {
        continue;
      }
      const text = name.length > NAME_LENGTH_MAX ? `${name.slice(0, NAME_LENGTH_MAX)}…` : name;
      const pixel = this.#map.latLngToContainerPoint(place);
      const half = L.point(LETTER_WIDTH * text.length + SPACING, SPACING).divideBy(2);
      const room = L.bounds(pixel.subtract(half), pixel.add(half));
      if (taken.some((other) => other.intersects(room))) {
        continue;
      }
      const icon = L.divIcon({ html: element(`span.${kind}`, text), className: "label", iconSize: [0, 0] });
      this.#group.addLayer(L.marker(place, { icon, pane: "labels", interactive: false, keyboard: false }));
      if (taken.push(room) === LABELS_MAX) {
        return;
      }
    }
  }
}

function* placesOf(kind, { names, longitudes, latitudes }) {
  for (let index = 0; index < names.length; index++) {
    yield { kind, name: names[index], position: [longitudes[index] / 100, latitudes[index] / 100] };
  }
}

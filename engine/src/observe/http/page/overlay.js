// Keeps a set of shapes on the map, each in the copy of the world that is in view.
//
// An item is { key, parts, box, style, label }, and `onClick` if it can be chosen. Only an item that has changed is
// drawn again. One with no label takes no pointer events.

import { element } from "./dom.js";
import { centreOf, latLng, partLayers, turnTowards } from "./shapes.js";

function isDot({ parts }) {
  return parts.length === 1 && parts[0].radius === 0 && parts[0].paths[0].length === 1;
}

export class Overlay {
  #map;
  #isBehind;
  #items = [];
  // For each key: the item, its layers, and what they were made for.
  #drawn = new Map();

  constructor(map, { isBehind = false } = {}) {
    this.#map = map;
    this.#isBehind = isBehind;
    map.on("moveend", () => this.show(this.#items));
  }

  get items() {
    return this.#items;
  }

  show(items) {
    this.#items = items;
    const keys = new Set(items.map((item) => item.key));
    for (const [key, { layers }] of this.#drawn) {
      if (!keys.has(key)) {
        layers.forEach((layer) => layer.remove());
        this.#drawn.delete(key);
      }
    }
    const centre = this.#map.getCenter().lng;
    for (const item of items) {
      this.#update(item, turnTowards(centreOf(item.box)[0], centre));
    }
  }

  bringToFront(key) {
    this.#drawn.get(key)?.layers.forEach((layer) => layer.bringToFront());
  }

  #update(item, turn) {
    // The width of a band is in pixels, so it holds for one zoom.
    const zoom = item.parts.some((part) => part.radius > 0) ? this.#map.getZoom() : null;
    const drawn = this.#drawn.get(item.key);
    if (drawn?.item === item && drawn.turn === turn && drawn.zoom === zoom) {
      return;
    }
    let layers = drawn?.layers ?? [];
    if (drawn && isDot(item) && isDot(drawn.item)) {
      layers[0].setLatLng(latLng(item.parts[0].paths[0][0], turn)).setStyle(item.style);
    } else {
      layers.forEach((layer) => layer.remove());
      layers = this.#draw(item, turn, zoom);
    }
    this.#drawn.set(item.key, { item, layers, turn, zoom });
  }

  #draw(item, turn, zoom) {
    const style = { ...item.style, interactive: "label" in item };
    let layers;
    if (isDot(item)) {
      layers = [L.circleMarker(latLng(item.parts[0].paths[0][0], turn), style)];
    } else {
      layers = item.parts.flatMap((part) => partLayers(part, turn, zoom, style));
    }
    const current = () => this.#drawn.get(item.key).item;
    for (const layer of layers) {
      // Leaflet would take a string for HTML.
      layer.bindTooltip(() => element("span", current().label), { sticky: true });
      layer.on("click", () => current().onClick?.());
      layer.addTo(this.#map);
      if (this.#isBehind) {
        layer.bringToBack();
      }
    }
    return layers;
  }
}

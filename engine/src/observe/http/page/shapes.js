// Geometry for the map, where a longitude may be drawn any number of whole turns to the east or west.
// A position is [longitude, latitude], and a box is { west, south, east, north }.

const EQUATOR_METRES = 40075017;

// The multiple of 360 that brings `longitude` nearest to `target`.
export function turnTowards(longitude, target) {
  return 360 * Math.round((target - longitude) / 360);
}

export function latLng([longitude, latitude], turn) {
  return L.latLng(latitude, longitude + turn);
}

// Each edge goes the short way, except one along the whole width of the map.
function unwrap(path, start) {
  let turn = turnTowards(path[0][0], start);
  return path.map(([longitude, latitude], index) => {
    const step = longitude - path[Math.max(index - 1, 0)][0];
    if (Math.abs(step) > 180 && Math.abs(step) < 359.99) {
      turn -= 360 * Math.sign(step);
    }
    return [longitude + turn, latitude];
  });
}

// The parts of a shape, all on one side of longitude 180.
export function unwrapParts(parts) {
  const start = parts[0]?.paths[0][0][0];
  return parts.map((part) => ({ ...part, paths: part.paths.map((path) => unwrap(path, start)) }));
}

export function boxOf(parts) {
  const box = { west: Infinity, south: Infinity, east: -Infinity, north: -Infinity };
  for (const [longitude, latitude] of parts.flatMap((part) => part.paths[0])) {
    box.west = Math.min(box.west, longitude);
    box.east = Math.max(box.east, longitude);
    box.south = Math.min(box.south, latitude);
    box.north = Math.max(box.north, latitude);
  }
  return box;
}

export function centreOf({ west, south, east, north }) {
  return [(west + east) / 2, (south + north) / 2];
}

// The narrowest box around all `boxes`: it leaves out the widest band of longitudes that none of them reaches.
export function enclose(boxes) {
  const turned = boxes.map((box) => {
    const turn = turnTowards(box.west, 0);
    return { ...box, west: box.west + turn, east: box.east + turn };
  });
  turned.sort((one, other) => one.west - other.west);
  const extreme = (pick, side) => turned.reduce((found, box) => pick(found, box[side]), turned[0][side]);
  let reached = extreme(Math.max, "east") - 360;
  let gap = { from: reached, to: turned[0].west };
  for (const box of turned) {
    if (box.west - reached > gap.to - gap.from) {
      gap = { from: reached, to: box.west };
    }
    reached = Math.max(reached, box.east);
  }
  return { west: gap.to, east: gap.from + 360, south: extreme(Math.min, "south"), north: extreme(Math.max, "north") };
}

function metresPerPixel(latitude, zoom) {
  return (EQUATOR_METRES * Math.cos((latitude * Math.PI) / 180)) / (256 * 2 ** zoom);
}

// About how many pixels a shape spans, with its radius.
export function pixelSize({ parts, box }, zoom) {
  const degrees = Math.max(box.east - box.west, box.north - box.south);
  return (degrees * 256 * 2 ** zoom) / 360 + (2 * parts[0].radius) / metresPerPixel(box.north, zoom);
}

// The Leaflet layers for one part. A radius makes a circle of a point, and a band along a line or border.
export function partLayers({ polygon, radius, paths }, turn, zoom, style) {
  const latLngs = paths.map((path) => path.map((position) => latLng(position, turn)));
  const [first] = latLngs[0];
  if (!polygon && latLngs[0].length === 1) {
    return [radius > 0 ? L.circle(first, { ...style, radius }) : L.circleMarker(first, { ...style, fillOpacity: 1, radius: 4 })];
  }
  const line = polygon ? L.polygon(latLngs, style) : L.polyline(latLngs, style);
  if (radius === 0) {
    return [line];
  }
  const weight = (2 * radius) / metresPerPixel(first.lat, zoom);
  return [L.polyline(latLngs, { color: style.color, opacity: style.fillOpacity, weight }), line];
}

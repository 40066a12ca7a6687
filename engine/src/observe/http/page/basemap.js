// The offline map: land, lakes and borders, painted into tiles. `scripts/tables/page.py` describes the data.

const STEPS_A_DEGREE = 300;
const LATITUDE_MAX = 85.06;
const SEA = "#0e1a26";
const LAND = "#26323d";
const COAST = "#4a5d6e";
const BORDER = "#7d7590";

// A path in Web Mercator, where the world is a square from 0 to 1.
function project(steps) {
  const path = { points: new Float64Array(steps.length), left: Infinity, right: -Infinity, top: 1, bottom: 0 };
  let longitude = 0;
  let latitude = 0;
  for (let index = 0; index < steps.length; index += 2) {
    longitude += steps[index];
    latitude += steps[index + 1];
    const degrees = Math.max(-LATITUDE_MAX, latitude / STEPS_A_DEGREE);
    const x = longitude / STEPS_A_DEGREE / 360 + 0.5;
    const y = 0.5 - Math.asinh(Math.tan((degrees * Math.PI) / 180)) / (2 * Math.PI);
    path.points[index] = x;
    path.points[index + 1] = y;
    path.left = Math.min(path.left, x);
    path.right = Math.max(path.right, x);
    path.top = Math.min(path.top, y);
    path.bottom = Math.max(path.bottom, y);
  }
  return path;
}

// One bit for each side of the tile that a pixel lies well beyond.
function sidesBeyond(x, y, size) {
  return (x < -4) | ((x > size + 4) << 1) | ((y < -4) << 2) | ((y > size + 4) << 3);
}

// Leaves out vertices that change nothing: those within a pixel of the last, and those between two on the same far side.
function trace(outline, { points }, { scale, left, top, size }) {
  const xAt = (index) => points[index] * scale - left;
  const yAt = (index) => points[index + 1] * scale - top;
  let lastX = xAt(0);
  let lastY = yAt(0);
  outline.moveTo(lastX, lastY);
  for (let index = 2; index < points.length; index += 2) {
    const x = xAt(index);
    const y = yAt(index);
    if (index + 2 < points.length) {
      const sides = sidesBeyond(x, y, size) & sidesBeyond(lastX, lastY, size);
      const isHidden = sides & sidesBeyond(xAt(index + 2), yAt(index + 2), size);
      if (isHidden || Math.abs(x - lastX) + Math.abs(y - lastY) < 1) {
        continue;
      }
    }
    outline.lineTo(x, y);
    lastX = x;
    lastY = y;
  }
}

function outlineIn(paths, tile, size) {
  const tiles = 2 ** tile.z;
  const outline = new Path2D();
  // A path may run on past longitude 180, into the next copy of the world.
  for (const x of [tile.x - tiles, tile.x, tile.x + tiles]) {
    const frame = { scale: size * tiles, left: size * x, top: size * tile.y, size };
    for (const path of paths) {
      const isAcross = path.right * tiles >= x && path.left * tiles <= x + 1;
      if (isAcross && path.bottom * tiles >= tile.y && path.top * tiles <= tile.y + 1) {
        trace(outline, path, frame);
      }
    }
  }
  return outline;
}

function paint(canvas, { land, lakes, borders }, tile) {
  const context = canvas.getContext("2d");
  context.strokeStyle = COAST;
  context.lineJoin = "round";
  for (const [paths, colour] of [[land, LAND], [lakes, SEA]]) {
    const outline = outlineIn(paths, tile, canvas.width);
    context.fillStyle = colour;
    context.fill(outline, "evenodd");
    context.stroke(outline);
  }
  context.strokeStyle = BORDER;
  context.stroke(outlineIn(borders, tile, canvas.width));
}

export function offlineLayer(data) {
  const world = { land: data.land.map(project), lakes: data.lakes.map(project), borders: data.borders.map(project) };
  const Layer = L.GridLayer.extend({
    createTile(tile) {
      const canvas = document.createElement("canvas");
      canvas.width = this.getTileSize().x;
      canvas.height = canvas.width;
      paint(canvas, world, tile);
      return canvas;
    },
  });
  return new Layer({ attribution: "Natural Earth, GeoNames", zIndex: 1 });
}

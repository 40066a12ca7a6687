// A Mercator map on a canvas. The world is 360 units wide.

const STEPS_A_DEGREE = 50;

function project([longitude, latitude]) {
  const radians = (Math.max(-85, Math.min(85, latitude)) * Math.PI) / 180;
  return [longitude, (-Math.asinh(Math.tan(radians)) * 180) / Math.PI];
}

async function loadLand() {
  const land = new Path2D();
  for (const steps of await (await fetch("land.json")).json()) {
    for (let at = 0, x = 0, y = 0; at < steps.length; at += 2) {
      x += steps[at];
      y += steps[at + 1];
      land[at ? "lineTo" : "moveTo"](...project([x / STEPS_A_DEGREE, y / STEPS_A_DEGREE]));
    }
    land.closePath();
  }
  return land;
}

export class Atlas {
  tracks = [];
  chosen = null;
  view = { x: 0, y: -20, scale: 2.5 };
  land = new Path2D();

  constructor(canvas, onChoice) {
    this.canvas = canvas;
    let dragged = 0;
    canvas.onpointerdown = () => (dragged = 0);
    canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      dragged += Math.hypot(movementX, movementY);
      this.view.x -= movementX / this.view.scale;
      this.view.y -= movementY / this.view.scale;
      this.draw();
    };
    canvas.onclick = ({ offsetX, offsetY }) => {
      if (dragged > 4) return;
      this.chosen = this.nearest(offsetX, offsetY)?.id ?? null;
      this.draw();
      onChoice();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 300), event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
    loadLand().then((land) => {
      this.land = land;
      this.draw();
    });
  }

  pixel(track) {
    const [x, y] = project(track.position);
    const { view, canvas } = this;
    return [(x - view.x) * view.scale + canvas.clientWidth / 2, (y - view.y) * view.scale + canvas.clientHeight / 2];
  }

  nearest(x, y) {
    let [best, least] = [null, 14];
    for (const track of this.tracks) {
      const [across, down] = this.pixel(track);
      const distance = Math.hypot(across - x, down - y);
      if (distance < least) [best, least] = [track, distance];
    }
    return best;
  }

  // The place that is `across` and `down` from the middle stays where it is.
  zoom(factor, across = 0, down = 0) {
    const { x, y, scale: before } = this.view;
    const scale = Math.max(1, Math.min(1e6, before * factor));
    this.view = { x: x + across / before - across / scale, y: y + down / before - down / scale, scale };
    this.draw();
  }

  fit() {
    if (!this.tracks.length) return;
    const points = this.tracks.map((track) => project(track.position));
    const range = (axis) => [Math.min, Math.max].map((pick) => pick(...points.map((point) => point[axis])));
    const [[left, right], [top, bottom]] = [range(0), range(1)];
    const least = points.length > 1 ? 0.01 : 20;
    const scale = 0.92 * Math.min(this.canvas.clientWidth / Math.max(right - left, least), this.canvas.clientHeight / Math.max(bottom - top, least));
    this.view = { x: (left + right) / 2, y: (top + bottom) / 2, scale };
    this.draw();
  }

  draw() {
    const { canvas, view } = this;
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    const pen = canvas.getContext("2d");
    const scale = view.scale * devicePixelRatio;
    pen.fillStyle = "#243447";
    for (const turn of [-360, 0, 360]) {
      pen.setTransform(scale, 0, 0, scale, canvas.width / 2 + (turn - view.x) * scale, canvas.height / 2 - view.y * scale);
      pen.fill(this.land, "evenodd");
    }
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    for (const track of this.tracks) {
      const isChosen = track.id === this.chosen;
      pen.fillStyle = isChosen ? "#f6ad55" : "#4fd1c5";
      pen.beginPath();
      pen.arc(...this.pixel(track), isChosen ? 6 : 3, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

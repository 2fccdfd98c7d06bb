// The map. Its points are in metres from `data.origin`, and a line is a flat list x, y, x, y, ...
const MIN_STEP = 0.5; // pixels; shorter steps of a line are merged
const ARROW_SPACING = 20; // pixels
const MAX_LANE_WIDTH = 1.5; // pixels, of the busiest
const DOT_SPACING = 3; // pixels
const POINTING_DISTANCE = 8; // pixels within which a dot is pointed at
const DOUBT_RADIUS = 11; // pixels
const DOUBT_VIEW = 60; // radii across the view of a doubt
const MIN_VIEW = 0.2; // radii across the closest view
const BRANCH_ANGLE = 60; // degrees by which the readout's directions differ

class MapChart extends Chart {
  constructor() {
    const span = Math.max(...data.bounds[1].map((high, axis) => high - data.bounds[0][axis]));
    super("map", data.bounds, span / (MIN_VIEW * data.bandwidth), [true, true]);
    this.figure.addEventListener("change", () => this.redraw());
    this.doubts = Array.from(document.querySelectorAll("#trust button"), (button) => {
      const doubt = { number: button.value, point: JSON.parse(button.dataset.point) };
      button.onclick = () => {
        this.lookAt(doubt.point, span / (DOUBT_VIEW * data.bandwidth));
        this.element.scrollIntoView({ block: "center" });
      };
      return doubt;
    });
  }

  fit() {
    const [low, high] = this.bounds;
    const scale = Math.min(...this.size.map((side, axis) => side / (high[axis] - low[axis])));
    return [scale, scale];
  }

  ticks() {
    const corners = [this.toPoint([0, this.size[1]]), this.toPoint([this.size[0], 0])];
    const along = (axis, spacing) => {
      const [low, high] = corners.map((corner) => corner[axis] + data.origin[axis]);
      return roundNumbers(low, high, spacing / this.scale[0]).map(({ value, label }) => (
        { label, pixel: this.toPixel(data.origin.map((origin) => value - origin))[axis] }));
    };
    const digits = Math.max(...along(0, TICK_SPACING).map(({ label }) => label.length));
    const spacing = Math.max(TICK_SPACING, DIGIT_WIDTH * (digits + 2));
    return [along(0, spacing), along(1, spacing)];
  }

  paint(context) {
    const shown = (layer) => this.figure.querySelector(`input[name=${layer}]`)?.checked;
    const draw = (path, stroke, width, fill) => {
      Object.assign(context, { strokeStyle: stroke, lineWidth: width, fillStyle: fill, lineJoin: "bevel" });
      if (fill) context.fill(path);
      context.stroke(path);
    };
    const { colours } = data;
    this.support = this.pathOf(data.rings);
    this.forbidden = this.pathOf(data.forbidden);
    if (shown("forbidden")) draw(this.forbidden, colours.forbidden_edge, 1.5, colours.forbidden);
    if (shown("support")) draw(this.support, colours.edge, 1, colours.support);
    if (shown("samples")) this.drawDots(context, data.samples, colours.samples, 1.5);
    this.lanes = shown("lanes") ? data.lanes.lines.map((line) => this.pathOf([line])) : [];
    this.lanes.forEach((path, lane) => draw(path, colours.lanes, MAX_LANE_WIDTH * data.lanes.thicknesses[lane]));
    if (shown("lanes") && this.scale[0] * data.bandwidth > 1) this.drawDots(context, data.junctions, colours.lanes, 4);
    if (shown("flow")) this.drawFlow(context);
    if (shown("trimmed")) this.drawDots(context, data.trimmed, colours.trimmed, 3);
    if (shown("doubts")) this.drawDoubts(context);
  }

  // Leaves out the points that cannot change the picture, so that a large site draws quickly.
  pathOf(lines) {
    const [[x0, y0], [scale], [width, height]] = [this.toPixel([0, 0]), this.scale, this.size];
    const beyond = (x, y) => (x < -1) | ((x > width + 1) << 1) | ((y < -1) << 2) | ((y > height + 1) << 3);
    const path = new Path2D();
    for (const line of lines) {
      let [lastX, lastY] = [x0 + scale * line[0], y0 - scale * line[1]];
      path.moveTo(lastX, lastY);
      for (let i = 2; i < line.length; i += 2) {
        const x = x0 + scale * line[i], y = y0 - scale * line[i + 1];
        const short = Math.abs(x - lastX) + Math.abs(y - lastY) < MIN_STEP;
        const unseen = beyond(lastX, lastY) & beyond(x, y) & beyond(x0 + scale * line[i + 2], y0 - scale * line[i + 3]);
        if (!(short || unseen) || i + 2 === line.length) path.lineTo((lastX = x), (lastY = y));
      }
    }
    return path;
  }

  // Of the points in view, the one nearest to the middle of each square of `spacing` pixels.
  // The squares are fixed to the ground, so that the choice holds still while the map is dragged.
  spacedOut(points, spacing) {
    const [[x0, y0], [scale], [width, height]] = [this.toPixel([0, 0]), this.scale, this.size];
    const [left, top] = [x0 % spacing, y0 % spacing];
    const columns = Math.ceil(width / spacing) + 3;
    const offsets = new Float32Array(columns * (Math.ceil(height / spacing) + 3)).fill(Infinity);
    const rows = new Int32Array(offsets.length).fill(-1);
    for (let row = 0; row < points.x.length; row++) {
      const x = x0 + scale * points.x[row], y = y0 - scale * points.y[row];
      if (x < 0 || x > width || y < 0 || y > height) continue;
      const across = (x - left) / spacing, down = (y - top) / spacing;
      const square = Math.round(across) + 1 + (Math.round(down) + 1) * columns;
      const offset = (across - Math.round(across)) ** 2 + (down - Math.round(down)) ** 2;
      if (offset >= offsets[square]) continue;
      offsets[square] = offset;
      rows[square] = row;
    }
    return Array.from(rows.filter((row) => row >= 0), (row) => (
      { row, x: x0 + scale * points.x[row], y: y0 - scale * points.y[row] }));
  }

  drawDots(context, points, colour, size) {
    context.fillStyle = colour;
    for (const { x, y } of this.spacedOut(points, DOT_SPACING)) context.fillRect(x - size / 2, y - size / 2, size, size);
  }

  drawFlow(context) {
    const [{ samples, ramp }, [slow, fast]] = [data, data.speeds];
    const arrow = new Path2D("M 7 0 L -5 4 L -2 0 L -5 -4 Z");
    for (const { row, x, y } of this.spacedOut(samples, ARROW_SPACING)) {
      const share = clamp((samples.speed[row] - slow) / (fast - slow), 0, 1);
      context.save();
      context.translate(x, y);
      context.rotate((-samples.heading[row] * Math.PI) / 180);
      context.fillStyle = ramp[Math.round(share * (ramp.length - 1))];
      context.fill(arrow);
      context.restore();
    }
  }

  drawDoubts(context) {
    Object.assign(context, { font: "bold 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (const { number, point } of this.doubts) {
      const [x, y] = this.toPixel(point);
      const pin = new Path2D(`M ${x} ${y}`); // above the place, which it would otherwise hide
      pin.arc(x, y - 2 * DOUBT_RADIUS, DOUBT_RADIUS, (5 * Math.PI) / 6, Math.PI / 6);
      context.fillStyle = data.colours.doubts;
      context.fill(pin);
      context.fillStyle = "#fff";
      context.fillText(number, x, y - 2 * DOUBT_RADIUS);
    }
  }

  describe(point, pixel) {
    const [x, y] = point.map((value, axis) => (value + data.origin[axis]).toFixed(data.decimals));
    const lines = [...this.whatIsAt(point, pixel), `x ${x} m, y ${y} m`];
    const degrees = data.earth && latitudeAndLongitude(point)?.map((angle) => angle.toFixed(data.decimals + 5));
    return degrees ? [...lines, `lat ${degrees[0]}, lon ${degrees[1]}`] : lines;
  }

  whatIsAt(point, pixel) {
    const context = Object.assign(this.canvas.getContext("2d"), { lineWidth: POINTING_DISTANCE });
    const onCanvas = pixel.map((value) => value * devicePixelRatio);
    const within = (path) => context.isPointInPath(path, ...onCanvas);
    const passes = Math.max(...this.lanes.map((path, lane) => context.isPointInStroke(path, ...onCanvas) * data.lanes.passes[lane]));
    const busiestLane = passes > 0 ? [`lane of ${passes.toLocaleString("en")} pass${passes > 1 ? "es" : ""}`] : [];
    const reach = POINTING_DISTANCE / this.scale[0];
    if (within(this.support)) return [...speedsAt(point), ...busiestLane];
    if (within(this.forbidden)) return ["Forbidden"];
    if (nearestFirst(data.trimmed, point, () => reach).length) return ["Left out: rarely driven"];
    return ["Outside the learned area"];
  }
}

// The rows of `points` that lie within `reach(row)` of (x, y).
function nearestFirst(points, [x, y], reach) {
  const near = [];
  for (let row = 0; row < points.x.length; row++) {
    const squared = (points.x[row] - x) ** 2 + (points.y[row] - y) ** 2;
    if (squared <= reach(row) ** 2) near.push({ row, squared });
  }
  return near.sort((a, b) => a.squared - b.squared).map(({ row }) => row);
}

// A line for each direction that is driven at a point of the support.
function speedsAt(point) {
  const { samples } = data;
  let covering = [];
  // The samples are thinned, so those that cover a point near the edge may be missing.
  for (let slack = 1; !covering.length; slack *= 2) {
    covering = nearestFirst(samples, point, (row) => slack * samples.radius[row]);
  }
  const apart = (a, b) => Math.cos(((samples.heading[a] - samples.heading[b]) * Math.PI) / 180) < Math.cos((BRANCH_ANGLE * Math.PI) / 180);
  const branches = [];
  for (const row of covering) if (branches.every((other) => apart(row, other))) branches.push(row);
  const arrow = (heading) => "→↗↑↖←↙↓↘"[Math.round(heading / 45 + 8) % 8];
  return branches.map((row) => `${threeFigures(samples.speed[row])} m/s ${arrow(samples.heading[row])}`);
}

// From polynomials for the normal of the Earth, which hold within `reach` of the origin.
function latitudeAndLongitude(point) {
  const [u, v] = point.map((value) => value / data.earth.reach);
  if (Math.max(Math.abs(u), Math.abs(v)) > 1) return null;
  const polynomial = (terms, at) => terms.reduceRight((sum, term) => sum * at + term, 0);
  const [x, y, z] = data.earth.normal.map((rows) => polynomial(rows.map((row) => polynomial(row, v)), u));
  return [Math.atan2(z, Math.hypot(x, y)), Math.atan2(y, x)].map((angle) => (angle * 180) / Math.PI);
}

new MapChart();

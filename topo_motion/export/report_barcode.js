// The barcode. Its points are the logarithm of a radius, and the row of a bar.
const MAX_BARCODE_ZOOM = 1000;
const MAX_BAR_WIDTH = 4; // pixels

class BarcodeChart extends Chart {
  constructor() {
    const rows = Math.max(1, ...data.bars.flatMap((bars) => bars.rows)) + 1;
    const [low, high] = data.radii.map(Math.log10);
    const margin = rows / 12; // room for the axis's numbers
    super("barcode", [[low, -0.5 - margin], [high, rows]], MAX_BARCODE_ZOOM, [true, false]);
  }

  fit() {
    return this.size.map((side, axis) => side / (this.bounds[1][axis] - this.bounds[0][axis]));
  }

  pixelOfRadius(radius) {
    return this.toPixel([Math.log10(radius), 0])[0];
  }

  // 1, 2, 5, 10, ... in a wide view, and even steps in a view of under a decade.
  ticks() {
    const [width] = this.size;
    const [low, high] = [0, width].map((pixel) => 10 ** this.toPoint([pixel, 0])[0]);
    let numbers = [];
    if (high < 10 * low) {
      numbers = roundNumbers(low, high, ((high - low) * TICK_SPACING) / width / 2);
    } else {
      const factors = this.scale[0] < TICK_SPACING ? [1] : [1, 2, 5];
      for (let decade = 10 ** Math.floor(Math.log10(low)); decade < high; decade *= 10) {
        numbers.push(...factors.map((factor) => ({ value: factor * decade, label: threeFigures(factor * decade) })));
      }
    }
    const ticks = [];
    for (const { value, label } of numbers) {
      const pixel = this.pixelOfRadius(value);
      if (!(pixel - ticks.at(-1)?.pixel < DIGIT_WIDTH * (label.length + 1))) ticks.push({ pixel, label });
    }
    return [ticks, []];
  }

  paint(context) {
    const [, height] = this.size;
    const fillBetween = (radii, top, thickness) => {
      const [left, right] = radii.map((radius) => this.pixelOfRadius(radius));
      context.fillRect(left, top, Math.max(right - left, 1), thickness);
    };
    Object.assign(context, { fillStyle: data.colours.interval, globalCompositeOperation: "multiply" });
    fillBetween(data.interval, 0, height);
    context.globalCompositeOperation = "source-over";
    const thickness = Math.min(MAX_BAR_WIDTH, -0.7 * this.scale[1]);
    for (const { name, rows, spans } of data.bars) {
      context.fillStyle = data.colours[name];
      rows.forEach((row, bar) => fillBetween(spans[bar], this.toPixel([0, row])[1] - thickness / 2, thickness));
    }
    Object.assign(context, { strokeStyle: data.colours.radius, lineWidth: 1.5 });
    context.setLineDash([6, 4]);
    context.stroke(new Path2D(`M ${this.pixelOfRadius(data.bandwidth)} 0 V ${height}`));
  }

  describe([logRadius, row]) {
    const lines = [`radius ${threeFigures(10 ** logRadius)} m`];
    for (const { name, rows, spans } of data.bars) {
      const span = spans[rows.indexOf(Math.round(row))];
      if (!span) continue;
      // Bars are cut at the ends of the chart, which are not where they start or stop.
      const from = span[0] > data.radii[0] ? ` from ${threeFigures(span[0])} m` : "";
      const to = span[1] < data.radii[1] ? ` up to ${threeFigures(span[1])} m` : "";
      lines.push(`one of the ${name}${from + to || " at every radius shown"}`);
    }
    return lines;
  }
}

new BarcodeChart();

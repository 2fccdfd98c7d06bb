// A canvas that zooms and pans, with numbered axes and a readout. It leaves the wheel and a
// single finger to the page, so that scrolling past it always works.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);

const ZOOM_STEP = 2; // for a button, a key or a double click
const WHEEL_DOUBLING = 100; // pixels of scrolling that double the scale
const KEY_STEP = 60; // pixels moved by an arrow key
const READOUT_OFFSET = 24; // pixels above the pointer, which clears a fingertip
const TICK_SPACING = 70; // least pixels between short labels
const DIGIT_WIDTH = 8; // pixels, at most, in the labels' font
const LABEL_HEIGHT = 18; // pixels

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const threeFigures = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });

function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Round numbers from `low` to `high`, at least `leastStep` apart, each with its label.
function roundNumbers(low, high, leastStep) {
  const decade = 10 ** Math.floor(Math.log10(leastStep));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= leastStep);
  const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  const numbers = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) {
    numbers.push({ value: count * step, label: (count * step).toFixed(decimals) });
  }
  return numbers;
}

// A subclass gives `fit()`, the pixels to a unit along each axis when all is in view; `ticks()`;
// `paint(context)`; and `describe(point, pixel)`, the readout's lines.
class Chart {
  // `bounds` is the least and the greatest corner. Only the axes in `zoomed` zoom and pan.
  constructor(id, bounds, maxZoom, zoomed) {
    Object.assign(this, { bounds, maxZoom, zoomed, figure: document.getElementById(id) });
    this.element = this.figure.querySelector(".chart");
    this.canvas = append(this.element, "canvas");
    this.labels = append(this.element, "div", { className: "ticks", ariaHidden: "true" });
    this.readout = append(this.element, "output");
    this.listenToButtonsAndKeys();
    this.listenToMouse();
    this.listenToTouch();
    this.showAll();
    new ResizeObserver(() => this.redraw()).observe(this.element);
  }

  get size() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get middle() {
    return this.size.map((side) => side / 2);
  }

  // Signed, as pixels count downwards.
  get scale() {
    return this.fit().map((scale, axis) => scale * (this.zoomed[axis] ? this.zoom : 1) * (axis ? -1 : 1));
  }

  toPixel(point) {
    return point.map((value, axis) => this.middle[axis] + (value - this.centre[axis]) * this.scale[axis]);
  }

  toPoint(pixel) {
    return pixel.map((value, axis) => this.centre[axis] + (value - this.middle[axis]) / this.scale[axis]);
  }

  showAll() {
    const [low, high] = this.bounds;
    this.lookAt(low.map((value, axis) => (value + high[axis]) / 2), 1);
  }

  lookAt(centre, zoom) {
    const [low, high] = this.bounds;
    this.centre = centre.map((value, axis) => clamp(value, low[axis], high[axis]));
    this.zoom = clamp(zoom, 1, this.maxZoom);
    this.readout.textContent = "";
    this.redraw();
  }

  // Zoom by `factor`, and bring what was at the pixel `from` to the pixel `to`.
  move(factor, from = this.middle, to = from) {
    const held = this.toPoint(from);
    this.zoom = clamp(this.zoom * factor, 1, this.maxZoom);
    const reached = this.toPoint(to);
    const shift = (axis) => (this.zoomed[axis] ? held[axis] - reached[axis] : 0);
    this.lookAt(this.centre.map((value, axis) => value + shift(axis)), this.zoom);
  }

  redraw() {
    if (this.element.ariaBusy === "true") return;
    this.element.ariaBusy = "true";
    requestAnimationFrame(() => {
      const [width, height] = this.size;
      Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
      const context = this.canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      this.drawAxes(context);
      this.paint(context);
      this.element.ariaBusy = "false";
    });
  }

  drawAxes(context) {
    const [width, height] = this.size;
    const [xTicks, yTicks] = this.ticks();
    const label = (className, text) => append(this.labels, "span", { className, textContent: text });
    this.labels.replaceChildren();
    context.fillStyle = data.colours.grid;
    for (const { pixel, label: text } of xTicks) {
      context.fillRect(pixel - 0.5, 0, 1, height);
      const half = (DIGIT_WIDTH * text.length) / 2;
      if (pixel > half && pixel < width - half) label("x", text).style.left = `${pixel}px`;
    }
    for (const { pixel, label: text } of yTicks) {
      context.fillRect(0, pixel - 0.5, width, 1);
      if (pixel > LABEL_HEIGHT / 2 && pixel < height - 1.5 * LABEL_HEIGHT) label("y", text).style.top = `${pixel}px`;
    }
  }

  showReadout(pixel, lines = this.describe(this.toPoint(pixel), pixel)) {
    const { readout } = this;
    readout.textContent = lines.join("\n");
    const above = pixel[1] - READOUT_OFFSET - readout.offsetHeight;
    readout.style.left = `${clamp(pixel[0] - readout.offsetWidth / 2, 0, this.size[0] - readout.offsetWidth)}px`;
    readout.style.top = `${above < 0 ? pixel[1] + READOUT_OFFSET : above}px`;
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  listenToButtonsAndKeys() {
    const zoomIn = () => this.move(ZOOM_STEP);
    const zoomOut = () => this.move(1 / ZOOM_STEP);
    const showAll = () => this.showAll();
    const buttons = append(this.element, "div", { className: "buttons" });
    for (const [textContent, title, onclick] of [["+", "Zoom in", zoomIn], ["−", "Zoom out", zoomOut], ["All", "Show all", showAll]]) {
      append(buttons, "button", { textContent, title, ariaLabel: title, onclick });
    }
    const pan = (right, down) => () => this.move(1, [right * KEY_STEP, down * KEY_STEP], [0, 0]);
    const keys = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: showAll, ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0) };
    if (this.zoomed[1]) Object.assign(keys, { ArrowUp: pan(0, -1), ArrowDown: pan(0, 1) });
    this.element.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
  }

  listenToMouse() {
    const { canvas } = this;
    let draggedFrom = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.pointerType === "touch" || event.button) return;
      draggedFrom = this.pixelOf(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("lostpointercapture", () => (draggedFrom = null));
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerType === "touch") return;
      const pixel = this.pixelOf(event);
      if (!draggedFrom) return this.showReadout(pixel);
      this.move(1, draggedFrom, pixel);
      draggedFrom = pixel;
    });
    canvas.addEventListener("pointerleave", (event) => {
      if (event.pointerType !== "touch") this.readout.textContent = "";
    });
    canvas.addEventListener("click", (event) => this.showReadout(this.pixelOf(event))); // a tap too
    canvas.addEventListener("dblclick", (event) => this.move(ZOOM_STEP, this.pixelOf(event)));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with ctrlKey
      event.preventDefault();
      this.move(2 ** clamp(-event.deltaY / WHEEL_DOUBLING, -1, 1), this.pixelOf(event));
    }, { passive: false });
  }

  listenToTouch() {
    let last = null;
    const onTouch = (event) => {
      if (event.targetTouches.length !== 2) return (last = null);
      if (event.cancelable) event.preventDefault();
      const [a, b] = Array.from(event.targetTouches, (touch) => this.pixelOf(touch));
      const pinch = { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], span: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
      if (last) this.move(pinch.span / last.span, last.middle, pinch.middle);
      last = pinch;
    };
    for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
      this.canvas.addEventListener(type, onTouch, { passive: false });
    }
  }
}

"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { colours } = data;
const config = { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]] };
const page = {
  font: { family: "system-ui, sans-serif", size: 13 },
  margin: { l: 65, r: 10, t: 35, b: 50 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
};
const rounded = (number) => Number(number.toPrecision(3));

// Several lines as one trace, broken by nulls.
function joined(lines) {
  const along = (axis) => lines.flatMap((line) => [...line[axis], null]);
  return { x: along("x"), y: along("y"), mode: "lines", hoverinfo: "skip" };
}

// The points of a layer that are in view, one to each square of `pixels`. Drawing only these
// keeps zooming quick without WebGL, and keeps arrows from piling up.
function inView(layer, map, pixels) {
  const [[left, right], [bottom, top]] = [map.layout.xaxis.range, map.layout.yaxis.range];
  const size = (pixels * (right - left)) / map.clientWidth;
  const squares = new Map();
  layer.x.forEach((x, row) => {
    const y = layer.y[row];
    if (x < left || x > right || y < bottom || y > top) return;
    const [across, up] = [(x - left) / size, (y - bottom) / size];
    const square = Math.floor(across) * 1e5 + Math.floor(up);
    const offCentre = Math.hypot((across % 1) - 0.5, (up % 1) - 0.5);
    if (!(squares.get(square)?.offCentre < offCentre)) squares.set(square, { row, offCentre });
  });
  return (column) => Array.from(squares.values(), ({ row }) => layer[column][row]);
}

async function drawMap() {
  const map = document.getElementById("map");
  const dots = (name, size) => ({
    name, x: [], y: [], mode: "markers", hoverinfo: "skip", marker: { color: colours[name], size },
  });
  const traces = [
    {
      ...joined(data.rings), name: "support", fill: "toself", fillcolor: colours.support,
      line: { color: colours.edge, width: 1 },
    },
    dots("samples", 2.5),
    { ...joined(data.trajectories), name: "trajectories", line: { color: colours.trajectories, width: 1 } },
    {
      name: "flow", x: [], y: [], mode: "markers",
      hovertemplate: "%{marker.color:.3r} m/s at %{x}, %{y}<extra></extra>",
      marker: {
        symbol: "arrow", size: 11, colorscale: data.ramp, cmin: data.speeds[0], cmax: data.speeds[1],
        color: [], colorbar: { title: { text: "speed (m/s)", side: "right" }, thickness: 14 },
      },
    },
    dots("trimmed", 3.5),
  ];
  const axis = (text) => ({ title: { text }, zeroline: false, gridcolor: "#eee", exponentformat: "none" });
  const layout = {
    ...page, dragmode: "pan", hovermode: "closest", legend: { ...page.legend, itemsizing: "constant" },
    xaxis: axis(data.axes[0]), yaxis: { ...axis(data.axes[1]), scaleanchor: "x" },
  };
  // Two unseen corners hold the whole view still while the layers of points are swapped.
  const everything = [...data.rings, data.trimmed];
  const ends = (axis) => [Math.min, Math.max].map((end) =>
    everything.flatMap((layer) => layer[axis]).reduce((a, b) => end(a, b)));
  const padded = ([low, high]) => [low - (high - low) / 25, high + (high - low) / 25];
  traces.push({ x: padded(ends("x")), y: padded(ends("y")), mode: "none", showlegend: false, hoverinfo: "skip" });
  await Plotly.newPlot(map, traces, layout, { ...config, scrollZoom: true, doubleClick: "autosize" });

  const fill = () => {
    const flow = inView(data.flow, map, 19);
    const layers = [inView(data.samples, map, 4), flow, inView(data.trimmed, map, 3)];
    return Plotly.restyle(map, {
      x: layers.map((pick) => pick("x")),
      y: layers.map((pick) => pick("y")),
      "marker.color": [colours.samples, flow("speed"), colours.trimmed],
      "marker.angle": [0, flow("bearing"), 0],
    }, [1, 3, 4]);
  };
  map.on("plotly_relayout", fill);
  await fill();
}

function drawBarcode() {
  const [low, high] = data.interval;
  const top = Math.max(...data.bars.flatMap((bars) => bars.rows)) + 1;
  const traces = [
    {
      name: "interval", x: [low, high, high, low], y: [-1, -1, top, top], mode: "none",
      fill: "toself", fillcolor: colours.interval, hoverinfo: "skip",
    },
    ...data.bars.map(({ name, label, rows, spans }) => ({
      ...joined(spans.map((x, bar) => ({ x, y: [rows[bar], rows[bar]] }))),
      name: label, line: { color: colours[name], width: Math.min(4, 170 / top) },
      hoverinfo: "x", xhoverformat: ".3r",
    })),
    {
      name: `bandwidth, ${rounded(data.bandwidth)} m`, x: [data.bandwidth, data.bandwidth], y: [-1, top],
      mode: "lines", line: { color: colours.radius, dash: "dash", width: 1.5 }, hoverinfo: "skip",
    },
  ];
  const xaxis = {
    title: { text: "radius (m)" }, type: "log", range: data.radii.map(Math.log10), dtick: "D2",
    tickformat: "~g", gridcolor: "#eee",
  };
  const yaxis = { visible: false, fixedrange: true, range: [-1, top] };
  const legend = { ...page.legend, traceorder: "normal" };
  return Plotly.newPlot("barcode", traces, { ...page, legend, xaxis, yaxis }, config);
}

Promise.all([drawMap(), drawBarcode()]).then(() => document.body.classList.add("drawn"));

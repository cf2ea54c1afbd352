"use strict";

// Children that are strings become text nodes, so no text is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child != null));
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const tickLabel = (value) =>
  value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(1) : compact.format(value);

function extent(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return high > low ? [low, high] : [low, low + 1];
}

// Round values that divide the range into about `count` steps.
function ticks([low, high], count, leastStep = 0) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((m) => m * power >= rough * 0.8));
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step + 0);
}

// Empty axes, and the functions from data to pixels.
function axes({ width, height, xRange, yRange, xLabel, title, xStep, yStep }) {
  const [left, right, top, bottom] = [44, width - 8, 8, height - 36];
  const x = (value) => left + ((value - xRange[0]) / (xRange[1] - xRange[0])) * (right - left);
  const y = (value) => bottom - ((value - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top);
  const label = (across, down, anchor, text) =>
    svg("text", { x: across, y: down, "text-anchor": anchor }, text);
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ticks(yRange, 4, yStep).flatMap((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      label(left - 7, y(value) + 4, "end", tickLabel(value)),
    ]),
    ticks(xRange, width / 90, xStep).map((v) => label(x(v), bottom + 16, "middle", tickLabel(v))),
    label((left + right) / 2, height - 3, "middle", xLabel),
  );
  return { chart, x, y, top, bottom };
}

// Each series has a `colour` class and `points` as [x, y, tooltip], and may have one `marked` point.
function lineChart(series, options) {
  const { chart, x, y } = axes(options);
  const dot = (point, r, classes, ...children) =>
    svg("circle", { class: classes, cx: x(point[0]), cy: y(point[1]), r }, ...children);
  for (const { colour, points, marked } of series) {
    const path = points.map((point) => `${x(point[0]).toFixed(1)},${y(point[1]).toFixed(1)}`);
    chart.append(svg("polyline", { class: `series ${colour}`, points: path.join(" ") }));
    const single = marked ?? (points.length === 1 ? points[0] : null);
    if (single) chart.append(dot(single, 4.5, `mark ${colour}`));
    const stride = Math.ceil(points.length / 100);
    for (const point of points.filter((_, i) => i % stride === 0)) {
      chart.append(dot(point, 7, "target", svg("title", {}, point[2])));
    }
  }
  return chart;
}

// Each bin has `low`, `high`, a `tooltip`, and `counts`: stacked, under their colour classes.
function histogram(bins, options, onClick) {
  const total = (bin) => Object.values(bin.counts).reduce((a, b) => a + b);
  const yRange = [0, Math.max(1, ...bins.map(total))];
  const { chart, x, y, top, bottom } = axes({ ...options, yRange, yStep: 1 });
  for (const bin of bins) {
    const across = { x: x(bin.low) + 1, width: x(bin.high) - x(bin.low) - 2 };
    let base = bottom;
    for (const [colour, count] of Object.entries(bin.counts).filter(([, count]) => count)) {
      const height = Math.max(1.5, bottom - y(count));
      base -= height;
      chart.append(svg("rect", { class: `mark ${colour}`, ...across, y: base, height, rx: 1.5 }));
    }
    const area = { class: "target", ...across, y: top, height: bottom - top };
    const target = svg("rect", area, svg("title", {}, bin.tooltip));
    target.addEventListener("click", () => onClick(bin));
    chart.append(target);
  }
  return chart;
}


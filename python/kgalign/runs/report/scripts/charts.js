// Charts, drawn at their size on the screen so that their labels never shrink. A mouse, a finger
// and the keyboard all move one cursor among a chart's stops.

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
function axes({ width, height, xRange, yRange, xLabel, xStep, yStep }) {
  const [left, right, top, bottom] = [48, width - 12, 8, height - 38];
  const x = (value) => left + ((value - xRange[0]) / (xRange[1] - xRange[0])) * (right - left);
  const y = (value) => bottom - ((value - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top);
  const label = (across, down, anchor, words) =>
    svg("text", { x: across, y: down, "text-anchor": anchor }, words);
  const drawing = svg(
    "svg",
    { width, height, "aria-hidden": true },
    ticks(yRange, 4, yStep).flatMap((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      label(left - 7, y(value) + 4, "end", tickLabel(value)),
    ]),
    ticks(xRange, width / 90, xStep).map((v) => label(x(v), bottom + 17, "middle", tickLabel(v))),
    label((left + right) / 2, height - 3, "middle", xLabel),
  );
  return { drawing, x, y, bottom };
}

// Each series has a `colour` class, `points` as {x, y, tooltip, pick}, and may have one `marked`.
function lineChart(series, options) {
  const { drawing, x, y } = axes(options);
  const placed = (point) => ({ ...point, x: x(point.x), y: y(point.y) });
  const stops = series.map(({ colour, points, marked }) => {
    const own = points.map(placed);
    const path = own.map((point) => `${point.x.toFixed(1)},${point.y.toFixed(1)}`).join(" ");
    drawing.append(svg("polyline", { class: `series ${colour}`, points: path }));
    const dot = marked ? placed(marked) : own.length === 1 && own[0];
    if (dot) drawing.append(svg("circle", { class: `mark ${colour}`, cx: dot.x, cy: dot.y, r: 5 }));
    return own;
  });
  return { drawing, stops, distance: (stop, at) => Math.hypot(stop.x - at.x, stop.y - at.y) };
}

// Each bin has `low`, `high`, a `tooltip`, `pick`, and `counts`: stacked, under their colour classes.
function histogram(bins, options) {
  const total = (bin) => Object.values(bin.counts).reduce((a, b) => a + b);
  const yRange = [0, Math.max(1, ...bins.map(total))];
  const { drawing, x, y, bottom } = axes({ ...options, yRange, yStep: 1 });
  const stops = bins.map((bin) => {
    const across = { x: x(bin.low) + 1, width: Math.max(1, x(bin.high) - x(bin.low) - 2) };
    let base = bottom;
    for (const [colour, count] of Object.entries(bin.counts).filter(([, count]) => count)) {
      const height = Math.max(1.5, bottom - y(count));
      base -= height;
      drawing.append(svg("rect", { class: `mark ${colour}`, ...across, y: base, height, rx: 1.5 }));
    }
    return { ...bin, x: across.x + across.width / 2, y: base };
  });
  return { drawing, stops: [stops], distance: (stop, at) => Math.abs(stop.x - at.x) };
}

// Makes `holder` show `draw(width)`, which is one of the above. Returns the function that redraws.
function mountChart(holder, title, draw) {
  const cursor = html("div", { class: "cursor", hidden: "" });
  const tooltip = html("div", { class: "tooltip", role: "status" });
  let chart = null;
  let at = null; // [series, stop]
  let width = 0;
  const stopAt = (place) => place && chart.stops[place[0]]?.[place[1]];

  function show(place) {
    const stop = stopAt((at = place));
    cursor.hidden = !stop;
    tooltip.textContent = stop?.tooltip ?? "";
    if (!stop) return;
    Object.assign(cursor.style, { left: `${stop.x}px`, top: `${stop.y}px` });
    tooltip.style.left = "0";
    const { offsetWidth, offsetHeight } = tooltip;
    tooltip.style.left = `${Math.max(0, Math.min(stop.x - offsetWidth / 2, width - offsetWidth))}px`;
    tooltip.style.top = `${stop.y > offsetHeight + 14 ? stop.y - offsetHeight - 14 : stop.y + 14}px`;
  }

  function nearest(point, series = chart.stops.keys()) {
    const places = [...series].flatMap((s) => chart.stops[s].map((_, i) => [s, i]));
    const distance = (place) => chart.distance(stopAt(place), point);
    return places.reduce((best, place) => (distance(place) < distance(best) ? place : best));
  }

  function under({ clientX, clientY }) {
    const { left, top } = holder.getBoundingClientRect();
    return nearest({ x: clientX - left, y: clientY - top });
  }

  function keydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [series, index] = at ?? [0, 0];
    const last = chart.stops[series].length - 1;
    const other = () => nearest(stopAt([series, index]), [(series + 1) % chart.stops.length]);
    const action = {
      ArrowLeft: () => show([series, Math.max(0, index - 1)]),
      ArrowRight: () => show([series, Math.min(last, index + 1)]),
      Home: () => show([series, 0]),
      End: () => show([series, last]),
      ArrowUp: chart.stops.length > 1 && (() => show(other())),
      ArrowDown: chart.stops.length > 1 && (() => show(other())),
      Enter: () => stopAt(at)?.pick?.(),
      Escape: () => show(null),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  // A finger can't hover, so its first tap on a stop only shows the tooltip.
  let touched = false;
  function click(event) {
    const [before, place] = [at, under(event)];
    show(place);
    if (!touched || String(before) === String(place)) stopAt(place).pick?.();
  }

  function redraw() {
    width = holder.clientWidth;
    if (!width) return;
    chart?.drawing.remove();
    chart = draw(width);
    holder.prepend(chart.drawing);
    show(at);
  }

  const attributes = {
    class: "chart",
    tabindex: 0,
    role: "application",
    "aria-label": `${title}. The arrow keys read its values.`,
    pointerdown: (event) => (touched = event.pointerType === "touch"),
    pointermove: (event) => event.pointerType !== "touch" && show(under(event)),
    pointerleave: (event) => event.pointerType !== "touch" && show(null),
    focus: () => holder.matches(":focus-visible") && show(at ?? [0, 0]),
    blur: () => show(null),
    click,
    keydown,
  };
  fill(holder, attributes, [cursor, tooltip]);
  new ResizeObserver(() => {
    if (holder.clientWidth !== width) requestAnimationFrame(redraw);
  }).observe(holder);
  redraw();
  return redraw;
}

// A meter's readings against its band, and the score against its threshold, over time.
// Each point is a stretch of rows, with their least and most. A gap is left as a gap.
"use strict";

const bandKeys = () => [key("reading", "Reading"), key("band", "What it should read (95%)"), key("span", "Event")];
const AWAY = "Deviation, where the band is ±1";

// `events` are shaded. With `score`, the scale is logarithmic and the threshold is drawn. `span` fixes the scale.
function overTime(chart, events = [], { unit = "", score = false, span = null, empty = "No readings in this time" } = {}) {
  const { low, high = low, lower = [], upper = [] } = chart;
  const times = chart.at.map((at) => chart.start + at * chart.width);
  const range = extent(low, high, bulkOf(lower), bulkOf(upper));
  return (pen, width, height) => {
    if (!range) write(pen, empty, width / 2, height / 3, "center");
    if (!range && !(score && chart.between)) return null; // an empty score still shows when the events were
    const up = score ? logAxis([0.1, Math.min(Math.max(range?.[1] ?? 0, 2), 999)]) : linearAxis(span ?? range);
    const across = timeAxis(...(chart.between ?? [times[0], Math.max(times.at(-1), times[0] + chart.width)]));
    const plot = frame(pen, width, height, across, up);
    const outline = (least, most) => envelope(chart.at, least, most, (at, value) => [plot.x(times[at]), plot.y(value)]);
    shadeEvents(pen, plot, across, events);
    paintEnvelope(pen, outline(lower, upper), colour("band"), 1, 0.85);
    paintEnvelope(pen, outline(score ? high : low, high), colour("line"), chart.high && !score ? 0.8 : 1.3, 0.3);
    if (score) threshold(pen, plot);
    const tell = (x) => {
      const at = nearest(times.length, (each) => Math.abs(plot.x(times[each]) - x), 20);
      if (at < 0) return "";
      const reading = low[at] === null ? "nothing" : `${between(score ? high[at] : low[at], high[at])} ${unit}`;
      const band = Number.isFinite(lower[at]) ? `\nexpected ${between(lower[at], upper[at])}` : "";
      return `${moment(times[at], true)}\n${reading}${band}`;
    };
    return Object.assign(tell, { timeAt: (x) => across.low + ((across.high - across.low) * (x - plot.left)) / (plot.right - plot.left) });
  };
}

// The same rows as distances from the estimate, in which an error too small to see beside the reading is plain.
function awayOverTime(chart, events) {
  const { low = [], high = [] } = chart.away ?? {}, edge = (side) => low.map((value) => (value === null ? null : side));
  return overTime({ ...chart, low, high, lower: edge(-1), upper: edge(1) }, events,
    { unit: "half-widths of the band, counted up to 20", span: extent([-2, 2], low, high), empty: "Not checked in this time" });
}

// A band that is briefly very wide must not flatten the readings.
function bulkOf(values) {
  const known = Float64Array.from(values.filter((value) => value !== null)).sort(), tail = Math.floor(known.length / 30);
  return [known[tail], known.at(-1 - tail)];
}

const between = (low, high) => (low === high ? figure(low) : `${figure(low)} to ${figure(high)}`);

// One closed shape for each unbroken run.
function envelope(at, least, most, place) {
  const path = new Path2D(), known = (point) => Number.isFinite(least[point]) && Number.isFinite(most[point]);
  for (let first = 0, last; first < least.length; first = last + 1) {
    last = first;
    if (!known(first)) continue;
    while (known(last + 1) && at[last + 1] - at[last] < 2) last++;
    const [x, y] = place(first, most[first]);
    path.moveTo(x - 0.2, y); // so that a lone reading is a dot
    for (let point = first; point <= last; point++) path.lineTo(...place(point, most[point]));
    for (let point = last; point >= first; point--) path.lineTo(...place(point, least[point]));
    path.closePath();
  }
  return path;
}

function paintEnvelope(pen, path, shade, width, opacity) {
  Object.assign(pen, { fillStyle: shade, globalAlpha: opacity }).fill(path);
  Object.assign(pen, { strokeStyle: shade, lineWidth: width, globalAlpha: 1 }).stroke(path);
}

function shadeEvents(pen, { x, top, bottom }, across, events) {
  const shown = events.filter((event) => event.start <= across.high && (event.cleared ?? Infinity) >= across.low);
  for (const silent of [true, false]) {
    const spans = new Path2D(), shade = colour(silent ? "warning" : "alarm");
    for (const { start, raised, cleared } of shown.filter((event) => event.silent === silent)) {
      spans.rect(x(start), top, Math.max(2, x(cleared ?? Infinity) - x(start)), bottom - top);
      if (raised >= across.low && raised <= across.high) disc(pen, x(raised), top, 2.5, shade);
    }
    Object.assign(pen, { fillStyle: shade, globalAlpha: 0.1 }).fill(spans);
    pen.globalAlpha = 1;
  }
}

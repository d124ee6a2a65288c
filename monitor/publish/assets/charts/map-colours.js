// The pipes, coloured by a value at their nodes. What is unknown is dashed and grey.
"use strict";

const SHADES = 24;

// The scale leaves out the extremes, such as a reservoir's zero, and has round ends so that it seldom moves.
function colourRange(values, fromZero) {
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  if (!known.length) return null;
  const low = fromZero ? 0 : known[Math.floor(0.03 * known.length)], high = known[Math.floor(0.97 * known.length)];
  const step = 10 ** Math.floor(Math.log10(Math.max(high - low, 0.02) / 2));
  return [step * Math.floor(low / step), step * (Math.floor(high / step) + 1)];
}

function shadeOf(ramp, share) {
  const position = share * (ramp.length - 1), at = Math.min(Math.floor(position), ramp.length - 2);
  const channel = (hex, place) => parseInt(hex.slice(place, place + 2), 16);
  const mix = (place) => channel(ramp[at], place) + (position - at) * (channel(ramp[at + 1], place) - channel(ramp[at], place));
  return `rgb(${[1, 3, 5].map((place) => Math.round(mix(place))).join(",")})`;
}

// Pipes of one shade are stroked together, which is what keeps a city quick.
function paintPipes(pen, network, view, values, range, ramp) {
  const { courses, ends } = network, paths = Array.from({ length: SHADES + 1 }, () => new Path2D());
  let shown = 0;
  for (let at = 0; at < ends.length; at += 2) {
    const from = ends[at], to = ends[at + 1], course = courses[at / 2];
    if (!view.touches(course)) continue;
    const known = range && values[from] !== null && values[to] !== null;
    const share = known && ((values[from] + values[to]) / 2 - range[0]) / (range[1] - range[0]);
    const path = paths[known ? Math.min(Math.max(Math.floor(share * SHADES), 0), SHADES - 1) : SHADES];
    view.trace(path, course);
    shown++;
  }
  const crowded = shown > 3000;
  Object.assign(pen, { lineWidth: crowded ? 1 : shown > 800 ? 2 : 3, lineCap: crowded ? "butt" : "round" });
  paths.slice(0, SHADES).forEach((path, at) => Object.assign(pen, { strokeStyle: shadeOf(ramp, at / (SHADES - 1)) }).stroke(path));
  if (range) pen.setLineDash([2, 4]);
  Object.assign(pen, { strokeStyle: colour("faint"), lineWidth: crowded ? 1 : 1.5 }).stroke(paths[SHADES]);
  pen.setLineDash([]);
}

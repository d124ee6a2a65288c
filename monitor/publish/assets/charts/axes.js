// Scales with round ticks, and the frame that they make. An axis is {low, high, ticks(room), log}.
"use strict";

const TIME_STEPS = [1e3, 5e3, 15e3, ...[1, 5, 15, 30].map((n) => n * MINUTE), ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14].map((n) => n * DAY)];

function extent(...lists) {
  let low = Infinity, high = -Infinity;
  for (const value of lists.flat()) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : null;
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9), count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, at) => (first + at) * step);
}

function linearAxis([low, high], { pad = 0.06, least = 0 } = {}) {
  const margin = high - low > 1e-9 * Math.abs(high) ? pad * (high - low) : Math.abs(high) / 100 || 1;
  [low, high] = [low - margin, high + margin];
  const ticks = (room) => {
    const rough = Math.max((high - low) / room, least), power = 10 ** Math.floor(Math.log10(rough));
    const steps = [10, 5, 2, 1].map((each) => each * power), fitting = steps.findLast((each) => each >= 0.8 * rough);
    const step = steps.find((each) => each <= fitting && multiples(each, low, high).length > 1) ?? power;
    return multiples(step, low, high).map((value) => [value, figure(value + 0, 8)]);
  };
  return { low, high, ticks };
}

function logAxis([low, high]) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high) + 1e-9)];
  const ticks = (room) =>
    multiples(Math.ceil((last - first) / room), first, last).map((power) => [10 ** power, figure(10 ** power)]);
  return { low: 10 ** first, high: 10 ** last, ticks, log: true };
}

// Ticks fall on round times of the site's clock.
function timeAxis(low, high) {
  const ticks = (room) => {
    const offset = (time) => wallClock(time) - Math.floor(time / 1e3) * 1e3;
    const [from, to] = [low + offset(low), high + offset(high)];
    const step = TIME_STEPS.find((each) => each >= (high - low) / room);
    return (step ? multiples(step, from, to) : monthStarts(from, to, room)).map((time) => {
      const wall = new Date(time), month = wall.getUTCMonth();
      const text = !step ? (month ? MONTHS[month] : `${wall.getUTCFullYear()}`) : time % DAY ? clockOf(wall) : dayOf(wall);
      return [time - offset(time - offset(low)), text];
    });
  };
  return { low, high, ticks };
}

function monthStarts(from, to, room) {
  const [first, last] = [from, to].map((time) => 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth());
  const rough = (last - first) / room, step = [1, 2, 3, 6].find((each) => each >= rough) ?? 12 * Math.ceil(rough / 12);
  return multiples(step, first + 1, last).map((month) => Date.UTC(Math.floor(month / 12), month % 12));
}

// Draws the grid and its labels, and gives the functions from values to pixels.
function frame(pen, width, height, across, up) {
  const top = 7, bottom = height - 19, right = width - 6;
  const levels = up.ticks(Math.max(3, (bottom - top) / 42));
  const left = 8 + Math.max(30, ...levels.map(([, text]) => pen.measureText(text).width));
  const scale = ({ low, high, log }, from, to) => {
    const warp = log ? Math.log : (value) => value;
    return (value) => from + ((to - from) * (warp(Math.min(Math.max(value, low), high)) - warp(low))) / (warp(high) - warp(low));
  };
  const x = scale(across, left, right), y = scale(up, bottom, top);
  for (const [value, text] of levels) {
    const level = Math.round(y(value)) + 0.5;
    stroke(pen, colour("rule"), 1, [[left, level], [right, level]]);
    write(pen, text, left - 6, level, "right");
  }
  for (const [value, text] of across.ticks(Math.max(2, (right - left) / 58))) {
    stroke(pen, colour("faint"), 1, [[x(value), bottom], [x(value), bottom + 3]]);
    write(pen, text, Math.min(x(value), width - pen.measureText(text).width / 2), bottom + 12, "center");
  }
  return { x, y, left, right, top, bottom };
}

function threshold(pen, { y, left, right }) {
  stroke(pen, colour("muted"), 1, [[left, y(1)], [right, y(1)]], [4, 4]);
}

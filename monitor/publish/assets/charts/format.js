// Numbers and times as people read them. Times are in the site's zone, whatever the browser's.
"use strict";

const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
let zone, zoned;

function useZone(name) {
  if (name === zone) return;
  const fields = { year: "numeric", month: "numeric", day: "numeric", hour: "numeric", minute: "numeric", second: "numeric" };
  try {
    zoned = new Intl.DateTimeFormat("en-GB", { ...fields, hourCycle: "h23", timeZone: name });
    zone = name;
  } catch {
    useZone("UTC"); // the browser does not know that zone
  }
}
useZone("UTC");

// A date whose UTC fields are the site's clock at that instant.
function wallClock(time) {
  const part = Object.fromEntries(zoned.formatToParts(time).map(({ type, value }) => [type, +value]));
  return new Date(Date.UTC(part.year, part.month - 1, part.day, part.hour, part.minute, part.second));
}

const dayOf = (wall) => `${wall.getUTCDate()} ${MONTHS[wall.getUTCMonth()]}`;
const clockOf = (wall, seconds = wall.getUTCSeconds()) => wall.toISOString().slice(11, seconds ? 19 : 16);

function moment(time, year = false) {
  const wall = wallClock(time);
  return `${dayOf(wall)}${year ? ` ${wall.getUTCFullYear()}` : ""} ${clockOf(wall)}`;
}

function ago(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit} ago`;
}

function figure(value, figures = 4) {
  if (value === null) return "unknown";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e7)) return (+value.toPrecision(figures)).toExponential().replace("-", "−");
  return (size >= 10 ** figures ? Math.round(value) : +value.toPrecision(figures)).toString().replace("-", "−");
}

const whole = (count) => count.toLocaleString("en-GB");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const clipped = (text, most = 28) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

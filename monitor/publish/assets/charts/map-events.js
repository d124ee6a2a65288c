// Events on the map: a leak's search area and isolating valves, another event's place, and suspect meters.
"use strict";

const MOST_LABELS = 8;
const toneOf = ({ cleared, silent }) => (cleared !== null ? "muted" : silent ? "warning" : "alarm");
const isolationsOf = (events, field) => events.filter((event) => event.cleared === null)
  .flatMap((event) => event.leaks).map(({ pipes }) => field?.isolations[pipes[0]]).filter((each) => each?.links);

// Under the pipes. An area is one stroke, so it is no darker where its parts overlap.
function paintAreas(pen, network, view, events) {
  for (const event of events) {
    const path = new Path2D();
    for (const { nodes, pipes } of event.leaks) {
      for (const pipe of pipes) view.trace(path, network.course(pipe));
      for (const [x, y] of network.area(nodes)) view.trace(path, [[x, y], [x + 0.1 / view.scale, y]]);
    }
    Object.assign(pen, { strokeStyle: colour(toneOf(event)), globalAlpha: 0.25, lineWidth: 17, lineCap: "round" }).stroke(path);
  }
  pen.globalAlpha = 1;
}

// What has cleared is a grey ring, and has a label only if it is alone or `chosen`.
function paintEvents(pen, network, view, events, chosen) {
  const labels = [], ordered = events.toSorted((one, other) => (one.cleared === null) - (other.cleared === null));
  for (const event of ordered) {
    const { area, suspects, label, leaks } = event, shade = colour(toneOf(event)), open = event.cleared === null;
    const mark = (at, radius, text) => {
      disc(pen, ...at, radius, open ? shade : null, open ? colour("panel") : shade);
      if (text && (open || event.id === chosen || events.length === 1)) labels.unshift([open ? text : `${text} (cleared)`, at, shade, event.id]);
    };
    for (const at of view.seen(network.area(area, event.on_links).slice(0, 1))) {
      mark(at, 5, `${label} ${leaks.length ? "near" : "at"} ${clipped(area[0])}`);
    }
    for (const tag of suspects) {
      for (const at of view.seen([network.point(network.meter.get(tag))])) {
        mark(at, 6.5, suspects.length <= 2 && `${clipped(tag)}: ${label.toLowerCase()}`);
      }
    }
  }
  return labels.sort((one, other) => (other[3] === chosen) - (one[3] === chosen)).slice(0, MOST_LABELS);
}

// Gives their labels.
function paintValves(pen, network, view, isolations) {
  return isolations.flatMap(({ valves, links }) => links.flatMap((link, at) =>
    view.seen([network.point(network.link.get(link))]).map(([x, y]) => {
      stroke(pen, colour("ink"), 1.5, [[x - 6, y - 5], [x + 6, y + 5], [x + 6, y - 5], [x - 6, y + 5], [x - 6, y - 5]]);
      Object.assign(pen, { fillStyle: colour("ink") }).fill();
      return [clipped(valves[at]), [x, y]];
    })));
}

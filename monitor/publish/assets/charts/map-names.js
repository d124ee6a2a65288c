// The words on a map, and the tip that tells what is under the pointer.
"use strict";

const MOST_NAMES = 150; // of nodes in view, above which none is named

// Each goes beside its point, at the first corner where it covers no earlier one and no `spared` point.
// One with a shade gets a plate.
function paintLabels(pen, view, labels, spared) {
  const taken = spared.map(([x, y]) => [x - 3, y - 3, x + 3, y + 3]);
  for (const [text, [x, y], shade] of labels) {
    pen.font = shade ? `600 ${FONT}` : FONT;
    const [gap, height] = shade ? [10, 18] : [4, 13], width = pen.measureText(text).width + (shade ? 12 : 2);
    const corners = (shade ? [gap, 3 * gap] : [gap]).flatMap((rise) =>
      [x + gap, x - gap - width].flatMap((left) => [y - rise - height, y + rise].map((top) => [left, top])));
    const [left, top] = corners.find(([left, top]) => left >= 0 && top >= 0 && left + width <= view.width && top + height <= view.height &&
      !taken.some(([from, over, to, under]) => left < to && left + width > from && top < under && top + height > over)) ?? [];
    if (left === undefined) continue;
    taken.push([left, top, left + width, top + height]);
    if (shade) Object.assign(pen, { fillStyle: shade }).fillRect(left, top, width, height);
    else Object.assign(pen, { strokeStyle: colour("sunken"), lineWidth: 3, textAlign: "center" }).strokeText(text, left + width / 2, top + height / 2 + 0.5);
    write(pen, text, left + width / 2, top + height / 2 + 0.5, "center", colour(shade ? "on-colour" : "muted"));
  }
}

// The labels of the nodes in view and, with room to spare, of the links; none in a crowd.
function namesInView(network, view) {
  const names = [];
  for (const [name, place] of network.node) {
    const [at] = view.seen([network.point(place)]);
    if (at && names.push([clipped(name), at]) > Math.min(MOST_NAMES, (view.width * view.height) / 5000)) return [];
  }
  if (names.length > MOST_NAMES / 4) return names;
  return names.concat([...network.link].flatMap(([name, place]) => view.seen([network.point(place)]).map((at) => [clipped(name), at])));
}

function tipAt(network, view, field, events, [x, y]) {
  const away = (node) => (network.x[node] === null ? Infinity : Math.hypot(view.x(network.x[node]) - x, view.y(network.y[node]) - y));
  const node = nearest(network.nodes.length, away, 8);
  const link = node < 0 ? nearest(network.links.length, (at) => view.distance(network.courses[at], x, y), 6) : -1;
  if (node < 0 && link < 0) return [];
  const [name, part] = node < 0 ? [network.links[link], "pipes"] : [network.nodes[node], "nodes"];
  const ranks = events.flatMap(({ leaks, cleared }) => leaks.filter((leak) => leak[part].includes(name)).map((leak) =>
    `${leak[part].indexOf(name) + 1} of ${whole(leak[part].length)} in the search area${cleared === null ? "" : " (cleared)"}`)).slice(0, 3);
  if (node < 0) {
    const [from, to] = [0, 1].map((end) => network.nodes[network.ends[2 * link + end]]);
    return [`${name}: ${network.kinds[link] ?? "pipe"} from ${from} to ${to}`, ...ranks];
  }
  if (!field) return [name, ...ranks];
  const pressure = field.pressure[node] === null ? "unobservable" : `${figure(field.pressure[node])} ± ${figure(field.margin[node], 2)} m`;
  return [`${name}: ${pressure}`, ...ranks];
}

// What is drawn over the pipes: plant, meters, the weakest direction, events and proposed meters.
"use strict";

const MOST_METERS = 400, MOST_LABELS = 8;

// Gives the meters that it drew. In a crowd it draws none, until the map is zoomed.
function paintPlant(pen, network, view) {
  const stores = view.seen(network.stores.map((place) => network.point(place))), half = stores.length > 30 ? 2 : 5;
  pen.fillStyle = colour("muted");
  for (const [x, y] of stores) pen.fillRect(x - half, y - half, 2 * half, 2 * half);
  const meters = [];
  for (const [tag, place] of network.meter) {
    const [at] = view.seen([network.point(place)]);
    if (at && meters.push({ tag, at }) > MOST_METERS) return [];
  }
  for (const { at } of meters) disc(pen, ...at, meters.length > 100 ? 2.5 : 3.5, colour("panel"), colour("ink"));
  return meters;
}

function paintWeakest(pen, network, view, weak) {
  pen.setLineDash([3, 3]);
  for (const { node, share } of weak) {
    for (const at of view.seen([network.point(network.node.get(node))])) {
      disc(pen, ...at, 3 + 6 * Math.sqrt(share / weak[0].share), null, colour("stalled"));
    }
  }
  pen.setLineDash([]);
}

function paintEvents(pen, network, view, events) {
  const labels = [];
  for (const { area, suspects, silent, label } of events) {
    const shade = colour(silent ? "warning" : "alarm"), points = network.area(area), halo = new Path2D();
    for (const [x, y] of view.seen(points)) {
      halo.moveTo(x + 22, y);
      halo.arc(x, y, 22, 0, 2 * Math.PI);
    }
    Object.assign(pen, { fillStyle: shade, globalAlpha: 0.22 }).fill(halo);
    pen.globalAlpha = 1;
    for (const at of view.seen(points.slice(0, 1))) {
      disc(pen, ...at, 3, shade);
      labels.push([`${label} near ${clipped(area[0])}`, at, shade]);
    }
    for (const tag of suspects) {
      for (const at of view.seen([network.point(network.meter.get(tag))])) {
        disc(pen, ...at, 6.5, shade, colour("panel"));
        if (suspects.length <= 2) labels.push([`${clipped(tag)}: ${label.toLowerCase()}`, at, shade]);
      }
    }
  }
  paintLabels(pen, view, labels.slice(0, MOST_LABELS));
}

// One that would cover an earlier one is left out.
function paintLabels(pen, view, labels) {
  const taken = [];
  pen.font = `600 ${FONT}`;
  for (const [text, [x, y], shade] of labels) {
    const width = pen.measureText(text).width + 12, left = x + 12 + width > view.width ? x - 12 - width : x + 12;
    const top = [y - 26, y + 8].find((each) => each > 0 &&
      !taken.some(([from, to, level]) => left < to && left + width > from && Math.abs(level - each) < 20));
    if (top === undefined) continue;
    taken.push([left, left + width, top]);
    Object.assign(pen, { fillStyle: shade }).fillRect(left, top, width, 18);
    write(pen, text, left + 6, top + 9.5, "left", colour("on-colour"));
  }
}

function paintProposals(pen, network, view, proposals) {
  pen.font = `600 ${FONT}`;
  for (const [rank, { element, quantity }] of [...proposals.entries()].reverse()) {
    for (const [x, y] of view.seen([network.point((quantity === "flow" ? network.link : network.node).get(element))])) {
      disc(pen, x, y, rank < 99 ? 10 : 12, colour("accent"), colour("panel"));
      write(pen, `${rank + 1}`, x, y + 0.5, "center", colour("on-colour"));
    }
  }
}

// What is drawn over the pipes: plant, meters, the weakest direction and proposed meters.
"use strict";

const MOST_METERS = 400;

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

function paintProposals(pen, network, view, proposals) {
  pen.font = `600 ${FONT}`;
  for (const [rank, { element, quantity }] of [...proposals.entries()].reverse()) {
    for (const [x, y] of view.seen([network.point((quantity === "flow" ? network.link : network.node).get(element))])) {
      disc(pen, x, y, rank < 99 ? 10 : 12, colour("accent"), colour("panel"));
      write(pen, `${rank + 1}`, x, y + 0.5, "center", colour("on-colour"));
    }
  }
}

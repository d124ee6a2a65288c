// Keeps the map up to date, and says how well the meters see the network. A site may have no model, or no map.
"use strict";

let map = null;
const drawn = { edition: null, time: null };

async function fetchDrawing(network) {
  if ((network?.edition ?? null) === drawn.edition) return;
  const geometry = network && (await ask("page/map"));
  map = geometry ? new NetworkMap(byId("map"), "Network", geometry, pickMeter) : null;
  Object.assign(drawn, { edition: network?.edition ?? null, time: null });
}

async function fetchNetwork(network) {
  await fetchDrawing(network);
  if (map && network.time !== drawn.time) {
    map.show({ field: await ask("page/field") });
    drawn.time = network.time;
  }
}

function markEvents(marks) {
  if (map && (!map.keys.firstChild || JSON.stringify(marks) !== JSON.stringify(map.events))) map.show({ events: marks });
}

const isPlaced = ({ marks }) => map?.network.pointsOf(marks).length > 0;

function showOnMap({ marks }) {
  map.focus(marks);
  byId("map").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function showNetwork(network, events) {
  byId("map").hidden = !map;
  byId("top").classList.toggle("mapless", !map);
  markEvents(events.map((event) => event.marks));
  byId("network").hidden = !network;
  if (network) refill(byId("network-facts"), network, () => networkFacts(network));
}

function networkFacts({ linear, size, withdrawn, unobservable, states, least_known: least, most_alike: alike }) {
  if (withdrawn) return el("p.muted", `There is no estimate: ${withdrawn}.`);
  const unit = linear ? "" : " m", first = (names) => names.slice(0, 3).join(", ");
  return [
    linear && el("div.scroll", table(["State", "#Estimate", "#95% bounds"],
      states.map(({ name, estimate, margin }) => (estimate === null ? [name, "unobservable", ""] : [name, figure(estimate), `± ${figure(margin, 2)}`])))),
    el(linear ? "p.note" : "p",
      `${whole(size - unobservable)} of ${counted(size, linear ? "state" : "node")} observable.`,
      least.map((way) => ` Least known: ${first(way.elements)} (deviation ${figure(way.value, 2)}${unit} along that direction).`),
      alike.map((way) => way.tags.length > 0 && ` Meters nearest to repeating each other: ${first(way.tags)} (eigenvalue ${figure(way.value, 2)}).`),
      !linear && !map && " The model has no coordinates, so there is no map."),
  ];
}

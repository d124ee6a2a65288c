// Keeps the map up to date, and says how well the meters see the network. A site may have no model, or no map.
"use strict";

let map = null;
const drawn = { edition: null, time: null };

async function fetchNetwork(network) {
  if ((network?.edition ?? null) !== drawn.edition) {
    const geometry = network && (await ask("page/map"));
    map = geometry ? new NetworkMap(byId("map"), "Network", geometry, pickMeter) : null;
    Object.assign(drawn, { edition: network?.edition ?? null, time: null });
  }
  if (map && network.time !== drawn.time) {
    map.show({ field: await ask("page/field") });
    drawn.time = network.time;
  }
}

function showNetwork(network, events) {
  byId("map").hidden = !map;
  byId("top").classList.toggle("mapless", !map);
  const marks = events.filter((event) => !event.cleared).map((event) => event.marks);
  if (map && JSON.stringify(marks) !== JSON.stringify(map.events)) map.show({ events: marks });
  else if (map && !map.keys.firstChild) map.show({});
  byId("network").hidden = !network;
  if (network) refill(byId("network-facts"), network, () => networkFacts(network));
}

function networkFacts({ linear, size, withdrawn, unobservable, table: rows, least_known: least, most_alike: alike }) {
  if (withdrawn) return el("p.muted", `There is no estimate: ${withdrawn}.`);
  const unit = linear ? "" : " m", some = (names) => names.slice(0, 3).join(", ");
  return [
    el("div.scroll", table(linear ? ["State", "#Estimate", "#95% bounds"] : ["Each district's lowest", "#Pressure", "#95% bounds"],
      rows.map(({ name, estimate, margin }) => (estimate === null ? [name, "unobservable", ""] : [name, figure(estimate) + unit, `± ${figure(margin, 2)}${unit}`])))),
    el("p.note",
      `${whole(size - unobservable)} of ${counted(size, linear ? "state" : "node")} observable.`,
      least.map((way) => ` Least known: ${some(way.elements)} (deviation ${figure(way.value, 2)}${unit} along that direction).`),
      alike.map((way) => way.tags.length > 0 && ` Meters nearest to repeating each other: ${some(way.tags)} (eigenvalue ${figure(way.value, 2)}).`),
      !linear && !map && " The model has no coordinates, so there is no map."),
  ];
}

// The network's map, with its controls and its key.
"use strict";

const COLOURINGS = {
  pressure: { name: "Pressure", ramp: "ramp", sign: "≤ " },
  margin: { name: "Uncertainty", ramp: "doubt", sign: "±" },
};

class NetworkMap {
  // `picked(tag)` is called when a meter is clicked.
  constructor(host, title, geometry, picked = () => {}) {
    this.network = new Network(geometry);
    Object.assign(this, { colouring: "pressure", field: null, events: [], proposals: [], meters: [] });
    this.surface = new Surface("The network's map", (...canvas) => this.draw(...canvas));
    this.view = new MapView(this.network.bounds, this.surface.canvas, () => this.repaint());
    let pressed = [0, 0];
    this.surface.canvas.addEventListener("pointerdown", (event) => (pressed = [event.clientX, event.clientY]));
    this.surface.canvas.addEventListener("click", (event) => {
      if (Math.hypot(event.clientX - pressed[0], event.clientY - pressed[1]) > 4) return; // it was a drag
      for (const tag of this.metersAt(event.offsetX, event.offsetY).slice(0, 1)) picked(tag);
    });
    [this.choices, this.keys] = [el("span.bar"), el("div.keys")];
    fill(host, el("div.bar", el("h2", title), this.choices, this.controls()), this.surface.box, this.keys);
  }

  controls() {
    const button = (text, ariaLabel, onclick) => el("button", { ariaLabel, onclick }, text);
    const find = el("input", { type: "search", placeholder: "Node, pipe or tag", ariaLabel: "Find on the map" });
    find.oninput = () => find.setCustomValidity("");
    find.onchange = () => {
      this.found = this.network.find(find.value);
      if (this.found) return this.closeIn(this.found);
      find.setCustomValidity(find.value && "Nothing on the map has that name.");
      find.reportValidity();
      this.repaint();
    };
    return el("span.bar.push", find, button("+", "Zoom in", () => this.view.zoomBy(2)),
      button("−", "Zoom out", () => this.view.zoomBy(0.5)), button("Fit", "Show it all", () => this.view.reset()));
  }

  // To a few hundred nodes.
  closeIn(point) {
    this.view.goTo(point, Math.max(2, Math.sqrt(this.network.nodes.length / 150)));
  }

  // Takes any of `field`, `events`, `proposals` and `colouring`.
  show(changes) {
    Object.assign(this, changes);
    const { field, colouring, events } = this, { name, sign } = COLOURINGS[colouring];
    this.range = field && colourRange(field[colouring], colouring === "margin");
    refill(this.choices, [colouring, !field], () => Object.entries(field ? COLOURINGS : {}).map(([each, { name }]) =>
      el("button", { name, ariaPressed: each === colouring, onclick: () => this.show({ colouring: each }) }, name)));
    fill(this.keys,
      this.range && el("span", `${name} ${sign}${figure(this.range[0])}`, el(`span.ramp.${colouring}`), `≥ ${figure(this.range[1])} m`),
      this.network.meter.size > 0 && key("meter", this.network.meter.size > MOST_METERS ? "Meter (zoom in)" : "Meter"),
      key("store", "Tank or reservoir"),
      field?.weak.length > 0 && key("weak", "Weakest direction"),
      events.some((event) => event.suspects.length && !event.silent) && key("suspect", "Suspect meter"),
      events.some((event) => event.silent) && key("dot.warning", "No data"),
      events.some((event) => event.area.length) && key("area", "Likely leak area"),
      this.proposals.length > 0 && key("dot.normal", "New meter, by rank"),
      this.range && field[colouring].includes(null) && "Dashed: unobservable");
    this.repaint();
  }

  repaint() {
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => this.surface.paint());
  }

  draw(pen, width, height) {
    const { network, view, field } = this;
    view.fit(width, height);
    paintPipes(pen, network, view, field?.[this.colouring], this.range, palette(COLOURINGS[this.colouring].ramp));
    paintWeakest(pen, network, view, field?.weak ?? []);
    this.meters = paintPlant(pen, network, view);
    paintEvents(pen, network, view, this.events);
    paintProposals(pen, network, view, this.proposals);
    for (const at of view.seen([this.found])) disc(pen, ...at, 14, null, colour("ink"));
    return (x, y) => [this.nodeAt(x, y), ...this.metersAt(x, y).slice(0, 4).map((tag) => `Meter ${tag}`)].filter(Boolean).join("\n");
  }

  metersAt(x, y) {
    return this.meters.filter(({ at }) => Math.hypot(at[0] - x, at[1] - y) < 8).map(({ tag }) => tag);
  }

  nodeAt(x, y) {
    const { network, view, field } = this;
    const away = (node) => (network.x[node] === null ? Infinity : Math.hypot(view.x(network.x[node]) - x, view.y(network.y[node]) - y));
    const at = nearest(network.nodes.length, away, 12);
    if (at < 0) return "";
    if (!field) return network.nodes[at];
    const pressure = field.pressure[at] === null ? "unobservable" : `${figure(field.pressure[at])} ± ${figure(field.margin[at], 2)} m`;
    return `${network.nodes[at]}: ${pressure}`;
  }
}

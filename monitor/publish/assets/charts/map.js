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

  // Brings all of an event into view. One that has cleared shows its area only like this, or when it is alone.
  focus(event) {
    const points = this.network.pointsOf(event), box = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
    const zooms = box.map(([low, high], axis) => (0.7 * (this.network.bounds[axis][1] - this.network.bounds[axis][0])) / (high - low || 1));
    this.view.goTo(box.map(([low, high]) => (low + high) / 2), Math.max(1, Math.min(...zooms, Math.sqrt(this.network.nodes.length / 25))));
    this.show({ chosen: event.id });
  }

  // Takes any of `field`, `events`, `chosen` (an id), `proposals`, `proposed` (their key) and `colouring`.
  show(changes) {
    Object.assign(this, changes);
    const { field, colouring, events } = this, { name, sign } = COLOURINGS[colouring];
    const open = events.filter((event) => event.cleared === null);
    this.searched = events.filter((event) => event.leaks.length && (event.cleared === null || event.id === this.chosen || events.length === 1));
    this.isolations = isolationsOf(events, field);
    this.range = field && colourRange(field[colouring], colouring === "margin");
    refill(this.choices, [colouring, !field], () => Object.entries(field ? COLOURINGS : {}).map(([each, { name }]) =>
      el("button", { name, ariaPressed: each === colouring, onclick: () => this.show({ colouring: each }) }, name)));
    fill(this.keys,
      this.range && el("span", `${name} ${sign}${figure(this.range[0])}`, el(`span.ramp.${colouring}`), `≥ ${figure(this.range[1])} m`),
      this.network.meter.size > 0 && key("meter", this.network.meter.size > MOST_METERS ? "Meter (zoom in)" : "Meter"),
      key("store", "Tank or reservoir"),
      field?.weak.length > 0 && key("weak", "Weakest direction"),
      open.some((event) => event.suspects.length && !event.silent) && key("suspect", "Suspect meter"),
      open.some((event) => event.silent) && key("dot.warning", "No data"),
      open.some((event) => event.leaks.length) && key("area", "Likely leak area"),
      this.isolations.some(({ valves }) => valves.length) && key("valve", "Valve to shut"),
      events.length > open.length && key("cleared", "Cleared"),
      this.proposals.length > 0 && key("dot.normal", this.proposed ?? "New meter, by rank"),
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
    paintAreas(pen, network, view, this.searched ?? []);
    paintPipes(pen, network, view, field?.[this.colouring], this.range, palette(COLOURINGS[this.colouring].ramp));
    paintWeakest(pen, network, view, field?.weak ?? []);
    this.meters = paintPlant(pen, network, view);
    const valves = paintValves(pen, network, view, this.isolations ?? []);
    const labels = paintEvents(pen, network, view, this.events, this.chosen);
    const names = namesInView(network, view), close = names.length > 0 && view.zoom > 1;
    paintLabels(pen, view, [...labels, ...(close ? valves : []), ...names], close ? valves.map(([, at]) => at) : []);
    paintProposals(pen, network, view, this.proposals);
    for (const at of view.seen([this.found])) disc(pen, ...at, 14, null, colour("ink"));
    return (x, y) => [...tipAt(network, view, field, this.searched ?? [], [x, y]), ...this.metersAt(x, y).slice(0, 4).map((tag) => `Meter ${tag}`)].join("\n");
  }

  metersAt(x, y) {
    return this.meters.filter(({ at }) => Math.hypot(at[0] - x, at[1] - y) < 8).map(({ tag }) => tag);
  }
}

// One stretch of time that several charts share. Dragging across any of them narrows it.
"use strict";

class TimeZoom {
  // `all` is the first and the last time. `changed(span)` is called with null for all of it.
  constructor(all, least, changed) {
    Object.assign(this, { all, least, changed, span: all, charts: [] });
    const button = (text, ariaLabel, onclick) => el("button", { ariaLabel, onclick }, text);
    this.controls = el("span.bar.push",
      button("‹", "Earlier", () => this.move(-0.5, -0.5)), button("+", "Zoom in on time", () => this.move(0.25, -0.25)),
      button("−", "Zoom out of time", () => this.move(-0.5, 0.5)), button("›", "Later", () => this.move(0.5, 0.5)),
      button("All", "Show all the time", () => this.goTo(...all)));
  }

  // `drawOf(span)` gives what the surface is to draw.
  add(label, drawOf, size) {
    const surface = new Surface(label, drawOf(this.span), size), { canvas } = surface, chosen = el("div.chosen", { hidden: true });
    let from = null;
    surface.box.classList.add("zoomable");
    surface.box.append(chosen);
    canvas.addEventListener("pointerdown", (event) => {
      from = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", ({ offsetX: to }) => {
      chosen.hidden = from === null;
      Object.assign(chosen.style, { left: `${Math.min(from, to)}px`, width: `${Math.abs(to - from)}px` });
    });
    canvas.addEventListener("pointerup", ({ offsetX: to }) => {
      const timeAt = surface.tell?.timeAt;
      if (timeAt && from !== null && Math.abs(to - from) > 8) this.goTo(timeAt(Math.min(from, to)), timeAt(Math.max(from, to)));
    });
    canvas.addEventListener("lostpointercapture", () => ([from, chosen.hidden] = [null, true]));
    this.charts.push([surface, drawOf]);
    return surface.box;
  }

  // Each end moves by a share of the span.
  move(early, late) {
    const [from, to] = this.span;
    this.goTo(from + early * (to - from), to + late * (to - from));
  }

  goTo(from, to) {
    const [first, last] = this.all, length = Math.min(Math.max(to - from, this.least), last - first);
    const start = Math.min(Math.max((from + to - length) / 2, first), last - length);
    this.span = [start, start + length];
    for (const [surface, drawOf] of this.charts) surface.show(drawOf(this.span));
    this.changed(length < last - first ? this.span : null);
  }
}

// The part of a chart that a span shows, with the point on either side of it.
function within(chart, [from, to]) {
  const places = [from, to].map((time) => (time - chart.start) / chart.width);
  const first = Math.max(0, chart.at.findLastIndex((at) => at <= places[0])), after = chart.at.findIndex((at) => at >= places[1]);
  const cut = (value) => (Array.isArray(value) ? value.slice(first, after < 0 ? undefined : after + 1)
    : value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(([name, each]) => [name, cut(each)])) : value);
  return { ...cut(chart), between: [from, to] };
}

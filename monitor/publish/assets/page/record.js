// An event's own page.
"use strict";

const pickMeter = (tag) => location.assign(urlOf(`events?${new URLSearchParams({ meter: tag })}`));

async function update() {
  const [summary, event] = await Promise.all([ask("page/summary"), ask("page/event", { id: GIVEN.id })]);
  if (!event) throw new Error("the event is no longer on record");
  await fetchDrawing(summary.results?.network);
  useZone(summary.zone);
  showPlace(event);
  showEvent(event, IN_FULL);
  refill(byId("revisions"), [event.revisions, event.not_kept], () => [
    el("ol.entries", event.revisions.map(revisionRow)),
    event.not_kept > 0 && el("p.note", `${whole(event.not_kept)} entries from the middle of its life were not kept.`),
  ]);
  showVerdict(summary.verdict, summary.site);
  document.title = `${event.name} · ${summary.site} · mainswatch`;
}

// The map has no pressures here, as today's say nothing of an earlier day.
function showPlace(event) {
  const placed = isPlaced(event), first = !map?.keys.firstChild;
  byId("map").hidden = !placed;
  if (!placed) return;
  markEvents([event.marks]);
  if (first) map.focus(event.marks);
}

function revisionRow({ time, state, kind, severity, summary }, at, revisions) {
  const before = revisions[at - 1], states = { open: before ? "Open again" : "Raised" };
  const what = before?.state === state ? "Revised" : states[state] ?? capital(state);
  return el("li", el("time", moment(Date.parse(time), true)), el("div",
    el("p", el("b", what), " ", el("span.note", `${spaced(kind)}, ${severity}`)),
    before?.summary !== summary && el("p", summary)));
}

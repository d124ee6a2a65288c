// The list of events, which of them has the panel, and maintenance.
"use strict";

const choice = { id: null, byHand: false, waiting: new Set() };

// One that newly asks for attention takes the panel. Otherwise nothing moves under an operator who is reading.
function chosenEvent(events) {
  const waiting = events.filter((event) => event.state === "open"), fresh = waiting.find((event) => !choice.waiting.has(event.id));
  choice.waiting = new Set(waiting.map((event) => event.id));
  const held = events.find((event) => event.id === choice.id);
  if (!fresh && held && (choice.byHand || held.state !== "cleared")) return held.id;
  return Object.assign(choice, { id: (fresh ?? events[0])?.id, byHand: false }).id;
}

function choose(id) {
  Object.assign(choice, { id, byHand: true });
  refresh();
}

function showEvents({ events, open, maintenance, verdict }, chosen) {
  const unlisted = open - events.filter((event) => event.state !== "cleared").length;
  const rows = events.map((event) => [event.id, event.badge, event.tone, event.name]);
  const trusted = verdict.level !== "stalled";
  refill(byId("event-list"), [rows, unlisted, chosen?.id, trusted], () => [
    ...events.map((event) => el("button", { name: event.id, ariaPressed: event.id === chosen?.id, onclick: () => choose(event.id) },
      badgeOf(event), el("span.what", el("b", event.title), " ", event.subject), el("time.note", moment(event.marks.raised)))),
    events.length > 0 && el("p.note", unlisted > 0 ? `${whole(unlisted)} more are open. They and earlier ones` : "Earlier ones",
      " are under ", el("a", { href: urlOf("events") }, "all events"), "."),
    !events.length && el("p.muted", trusted ? "None so far." : "None is known."),
  ]);
  byId("event").hidden = !chosen;
  if (chosen) showEvent(chosen, BRIEF);
  byId("maintain").onclick = () => planMaintenance(chosen && !chosen.cleared ? chosen.marks.suspects : []);
  refill(byId("windows"), maintenance, () => maintenance.map(windowRow));
}

function windowRow({ id, start, end, meters, by, note, active }) {
  const text = `${meters}, ${active ? "until" : `${moment(start)} to`} ${moment(end)}`;
  return el("div.bar", el("span.badge.normal", active ? "maintenance" : "planned"), el("span", text),
    el("span.note", [by, note].filter(Boolean).join(": ")),
    el("button.push", { name: id, onclick: () => endMaintenance(id, text) }, "End"));
}

byId("maintain").onclick = () => planMaintenance([]);
// What an operator has just accepted stays in view, with its undo.
byId("event-actions").addEventListener("click", () => (choice.byHand = true));

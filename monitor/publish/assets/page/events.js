// The list of events, the chosen one with its evidence, and maintenance.
"use strict";

const choice = { id: null, byHand: false };
const toneOf = (event) => ({ open: event.marks.silent ? "warning" : "alarm", acknowledged: "warning" })[event.state] ?? "quiet";
const badgeOf = (event) => el(`span.badge.${toneOf(event)}`, event.accepted ? "accepted" : event.state);

// One that is still open keeps its place, so that nothing moves under an operator who is reading it.
function chosenEvent(events) {
  const held = events.find((event) => event.id === choice.id);
  if (held && (choice.byHand || !held.cleared)) return held;
  Object.assign(choice, { id: events[0]?.id, byHand: false });
  return events[0];
}

function choose(id) {
  Object.assign(choice, { id, byHand: true });
  refresh();
}

function showEvents({ events, open, maintenance, verdict }, chosen, evidence) {
  const unlisted = open - events.filter((event) => !event.cleared).length;
  const rows = events.map((event) => [event.id, event.state, event.title, event.subject]);
  const trusted = verdict.level !== "stalled";
  refill(byId("event-list"), [rows, unlisted, chosen?.id, trusted], () => [
    ...events.map((event) => el("button", { name: event.id, ariaPressed: event === chosen, onclick: () => choose(event.id) },
      badgeOf(event), el("span.what", el("b", event.title), " ", event.subject), el("time.note", moment(event.marks.raised)))),
    unlisted > 0 && el("p.note", `${whole(unlisted)} more are open: see the events as JSON.`),
    !events.length && el("p.muted", trusted ? "None so far." : "None is known."),
  ]);
  byId("event").hidden = !chosen;
  if (chosen) showEvent(chosen, evidence);
  refill(byId("windows"), maintenance, () => maintenance.map(windowRow));
}

function showEvent(event, evidence) {
  const { start, raised, cleared, area, suspects } = event.marks;
  const times = [["Began", start], ["raised", raised], ["cleared", cleared], ["shelved until", event.shelved_until && Date.parse(event.shelved_until)]];
  const more = event.meter_count - event.meters.length;
  refill(byId("event-text"), event, () => [
    el("div.bar", badgeOf(event), el("h3", `${event.title}: ${event.subject}`)),
    el("p", event.summary),
    el("p.note", times.filter(([, time]) => time !== null).map(([name, time]) => `${name} ${moment(time)}`).join(", "), ".",
      event.meter_count > 1 && ` Meters: ${event.meters.join(", ")}${more ? ` and ${whole(more)} more` : ""}.`,
      event.element.length > 1 && ` Places, likeliest first: ${event.element.join(", ")}.`),
    ...event.includes.map((summary) => el("p.note", summary)),
    event.included > event.includes.length && el("p.note", `And ${whole(event.included - event.includes.length)} more.`),
  ]);
  showCards(byId("evidence"), evidence.map((card) => ({ ...card, marks: event.marks, now: cleared ? null : card.now })));
  const offered = cleared ? [] : [!event.acknowledged && "ack", event.shelved_until ? "unshelve" : "shelve", "accept"];
  const point = map && (map.network.area(area)[0] ?? map.network.point(map.network.meter.get(suspects[0])));
  refill(byId("event-actions"), [event.id, event.title, event.subject, offered, point], () => [
    ...offered.filter(Boolean).map((name) =>
      el(name === "ack" ? "button.main" : "button", { name, onclick: () => actOnEvent(name, event) }, EVENT_ACTIONS[name].verb)),
    point && el("button", { name: "locate", onclick: () => map.closeIn(point) }, "Show on map"),
  ]);
  byId("maintain").onclick = () => planMaintenance(cleared ? [] : suspects);
}

function windowRow({ id, start, end, meters, by, note, active }) {
  const text = `${meters}, ${active ? "until" : `${moment(start)} to`} ${moment(end)}`;
  return el("div.bar", el("span.badge.normal", active ? "maintenance" : "planned"), el("span", text),
    el("span.note", [by, note].filter(Boolean).join(": ")),
    el("button.push", { name: id, onclick: () => endMaintenance(id, text) }, "End"));
}

byId("maintain").onclick = () => planMaintenance([]);

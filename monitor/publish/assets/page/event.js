// One event: what can be done, what is known, its evidence, and who did what. The status page shows less than its own page.
"use strict";

const BRIEF = { names: 8, parts: 5, charts: 2, actions: 3 };
const IN_FULL = { names: Infinity, parts: Infinity, charts: Infinity, actions: Infinity, year: true };
const badgeOf = ({ tone, badge }) => el(`span.badge.${tone}`, badge);
const spaced = (name) => name.replaceAll("_", " ");
const linkOf = (id) => urlOf(`events/${encodeURIComponent(id)}`);
const some = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${whole(names.length - most)} more` : "");

function showEvent(event, most) {
  const { name, badge, tone, summary, includes, actions, evidence, marks } = event, facts = factsOf(event, most);
  refill(byId("event-title"), [name, badge, tone], () => [badgeOf(event), el("h3", name)]);
  showOffers(event, most);
  refill(byId("event-text"), [summary, includes, facts], () => [
    el("p", summary),
    el("dl.facts", facts.map(([term, value]) => el("div", el("dt", term), el("dd", value)))),
    ...includes.slice(0, most.parts).map((part) => el("p.note", part)),
    includes.length > most.parts && el("p.note", `And ${whole(includes.length - most.parts)} more, in the full record.`),
  ]);
  showCards(byId("evidence"), evidence.slice(0, most.charts).map((card) => ({ ...card, events: [marks] })));
  byId("no-evidence").hidden = evidence.length > 0 || !event.meters.length;
  say(byId("no-evidence"), `No charts are on record for this event${event.late ? ", as its meter's readings come late" : ""}.`);
  refill(byId("event-log"), actions, () => (actions.length ? [
    el("h2", "Who did what"),
    actions.length > most.actions && el("p.note", `The last ${most.actions} of ${whole(actions.length)}.`),
    el("ol.entries", actions.slice(-most.actions).map((action) => actionRow(action, most.year))),
  ] : []));
}

function factsOf(event, { names, year }) {
  const at = (time) => time && moment(Date.parse(time), year), known = (value, text) => value !== null && text;
  const search = event.kind === "low_pressure" ? "" : " to search";
  return [
    ["Severity", event.severity],
    ["Confidence", known(event.confidence, percent(event.confidence))],
    ["District", event.district],
    ["Size", known(event.size, `${figure(event.size, 3)} ${event.unit}`)],
    [event.cleared ? "Water lost" : "Water lost so far", known(event.lost_m3, `about ${figure(event.lost_m3, 3)} m³`)],
    ["Began", at(event.start)], ["Raised", at(event.raised)], ["Ended", at(event.end)], ["Cleared", at(event.cleared)],
    ["Shelved until", at(event.shelved_until)],
    ["Outcome", event.outcome && spaced(event.outcome)],
    ["Can be undone until", event.can_undo && at(event.undo_until)],
    ["Meters", some(event.meters, names)],
    ["Places, likeliest first", !event.area && some(event.element, names)],
    [`Nodes${search}`, event.area && some(event.area.nodes, names)], [`Pipes${search}`, event.area && some(event.area.pipes, names)],
    ["Valves", event.isolation?.summary],
    ["Id", year && event.id], ["Times in", year && zone],
  ].filter(([, value]) => value);
}

// A button acts on the event as it was last shown.
function showOffers(event, most) {
  const host = Object.assign(byId("event-actions"), { event }), placed = isPlaced(event);
  const offered = (event.cleared
    ? [event.can_undo && "unaccept", "found"]
    : [!event.acknowledged && "ack", event.shelved_until ? "unshelve" : "shelve", "found", "accept"]).filter(Boolean);
  refill(host, [event.id, offered, placed], () => [
    ...offered.map((name) => el(name === "ack" ? "button.main" : "button", { name, onclick: () => actOnEvent(name, host.event) }, EVENT_ACTIONS[name].verb)),
    placed && el("button", { name: "locate", onclick: () => showOnMap(host.event) }, "Show on map"),
    most === BRIEF ? el("a", { href: linkOf(event.id) }, "Full record") : el("button", { name: "print", onclick: () => print() }, "Print"),
  ]);
}

function actionRow({ time, action, for: lasting, outcome, by, via, note, problem }, year) {
  const what = `${(problem ? GIVEN.tried : GIVEN.done)[action]}${lasting ? ` for ${lasting}` : ""}${outcome ? `: ${spaced(outcome)}` : ""}`;
  return el("li", el("time", moment(Date.parse(time), year)), el("div",
    el("p", el("b", what), `, by ${by || "nobody named"} `, el("span.note", `(${via})`)),
    problem && el("p.toned.warning", `Refused: ${problem}`),
    note && el("p", el("q", note))));
}

// Draws a replay's charts into the places that its template left for them.
"use strict";

const report = embedded(), articles = [...document.querySelectorAll(".event")];
useZone(report.zone);
const zoom = new TimeZoom(report.all, 8 * report.score.width, (span) => {
  const inside = report.events.map(({ start, cleared }) => !span || (start <= span[1] && (cleared ?? Infinity) >= span[0]));
  articles.forEach((article, at) => article.classList.toggle("outside", !inside[at]));
  say(byId("span"), span ? `${moment(span[0], true)} to ${moment(span[1], true)}` : "");
  if (articles.length) say(byId("shown"), span ? `${whole(inside.filter(Boolean).length)} of ${counted(articles.length, "event")} are in the time chosen above.` : "");
});
byId("zoom").append(zoom.controls);
byId("score").append(zoom.add("The score over time", (span) =>
  overTime(within(report.score, span), report.events, { score: true, empty: "No row has a score in this time" }), "tall"));
byId("coverage").append(zoom.add("The share of meters with a reading", (span) =>
  overTime(within(report.coverage, span), [], { unit: "%", span: [0, 100] })));

for (const host of document.querySelectorAll("[data-chart]")) {
  const { tag, unit, chart, events: numbers } = report.charts[host.dataset.chart], events = numbers.map((at) => report.events[at]);
  const add = (label, drawOf, size) => (host.closest(".event") ? new Surface(label, drawOf(chart), size).box
    : zoom.add(label, (span) => drawOf(within(chart, span)), size));
  fill(host, el("figcaption", el("b", tag), el("span.note", unit)),
    add(`${tag} against its band`, (part) => overTime(part, events, { unit })),
    chart.away && [el("p.note", AWAY), add(`${tag}: ${AWAY}`, (part) => awayOverTime(part, events), "strip")]);
}
for (const host of document.querySelectorAll("[data-keys]")) fill(host, bandKeys());
if (report.spectra.count) fill(byId("spectra"), spectraOf(report.spectra));

const map = report.map && new NetworkMap(byId("map"), "Where, on the last row's estimate", report.map);
map?.show({ field: report.field, events: report.events });
articles.forEach((article, at) => {
  const event = report.events[at], end = event.cleared ?? report.all[1], margin = (end - event.start) / 2;
  const button = (text, target, act) => el("button", { onclick: () => (act(), byId(target).scrollIntoView()) }, text);
  fill(article.querySelector(".actions"),
    button("Zoom to its time", "when", () => zoom.goTo(event.start - margin, end + margin)),
    map?.network.pointsOf(event).length > 0 && button("Show on map", "map", () => map.focus(event)));
});

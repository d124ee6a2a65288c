// Draws a replay's charts into the places that its template left for them.
"use strict";

const report = embedded();
useZone(report.zone);
byId("score").append(new Surface("The score over time",
  overTime(report.score, report.spans, { score: true, empty: "No row has a score: all went to learning" }), "tall").box);
byId("coverage").append(new Surface("The share of meters with a reading", overTime(report.coverage, [], { unit: "%", span: [0, 100] })).box);
for (const host of document.querySelectorAll("[data-chart]")) {
  const { tag, unit, chart, spans } = report.charts[host.dataset.chart];
  fill(host, el("figcaption", el("b", tag), el("span.note", unit)),
    new Surface(`${tag} against its band`, overTime(chart, spans, { unit })).box,
    chart.away && [el("p.note", AWAY), new Surface(`${tag}: ${AWAY}`, awayOverTime(chart, spans), "strip").box]);
}
for (const host of document.querySelectorAll("[data-keys]")) fill(host, bandKeys());
if (report.spectra.count) fill(byId("spectra"), spectraOf(report.spectra));
if (report.map) new NetworkMap(byId("map"), "Where, on the last row's estimate", report.map).show({ field: report.field, events: report.places });

// Draws where a calibration's corrections are, and each meter against the model before and after.
"use strict";

const report = embedded(), LINES = { before: "warning", after: "accent", measured: "ink" };
useZone(report.zone);
if (report.map) new NetworkMap(byId("map"), "Where", report.map).show({ proposals: report.places, proposed: "Correction, by its number" });

const drawMeter = (chart) => (pen, width, height) => {
  const { time, unit } = chart, names = Object.keys(LINES);
  const plot = frame(pen, width, height, timeAxis(time[0], Math.max(time.at(-1), time[0] + HOUR)), linearAxis(extent(...names.map((name) => chart[name]))));
  for (const name of names) {
    const runs = [[]];
    chart[name].forEach((value, at) => (value === null ? runs.push([]) : runs.at(-1).push([plot.x(time[at]), plot.y(value)])));
    for (const run of runs.filter((run) => run.length)) stroke(pen, colour(LINES[name]), name === "measured" ? 1 : 1.6, run);
  }
  return (x) => {
    const at = nearest(time.length, (each) => Math.abs(plot.x(time[each]) - x), 14);
    return time[at] && [moment(time[at]), ...names.map((name) => `${name}: ${chart[name][at] === null ? "none" : `${figure(chart[name][at], 4)} ${unit}`}`)].join("\n");
  };
};

byId("charts")?.append(...report.charts.map((chart) => el("figure",
  el("figcaption", el("b", chart.tag), el("span.note", chart.unit)), new Surface(`${chart.tag} against the model`, drawMeter(chart)).box)));

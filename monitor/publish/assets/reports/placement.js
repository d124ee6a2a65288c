// Draws the proposed meters on the map, and how each rule narrows the bounds.
"use strict";

const report = embedded();
const curves = report.rules.map(({ name, rms }, rule) => ({
  x: rms.map((_, added) => added),
  y: rms,
  joined: true,
  shade: () => colour(rule ? "muted" : "accent"),
  tell: (added) => `${name}\n${figure(rms[added], 3)} m with ${counted(added, "new meter")}`,
}));
byId("curves").append(new Surface("The heads' standard deviation as meters are added", plotted(
  linearAxis(extent(curves[0].x), { pad: 0.02, least: 1 }),
  linearAxis(extent(...curves.map((curve) => curve.y))),
  curves.reverse()), "square").box);
if (report.map) new NetworkMap(byId("map"), "Where", report.map).show({ proposals: report.proposals });

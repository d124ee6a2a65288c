// Each group of meters and each of the model's districts, with its open events.
"use strict";

function showDistricts(districts, silent) {
  const { groups, modelled } = districts ?? {};
  refill(byId("districts"), [districts, silent], () => [
    !groups?.count && el("p.muted", "Nothing is known yet."),
    districtTable(groups, ["Group of meters", "Open events", "#Reporting", "#Score"], ({ current, meters, score }) => [
      el(silent || current < meters ? "span.toned.warning" : "span", `${silent ? 0 : whole(current)} of ${whole(meters)}`),
      score === null ? "unknown" : figure(score, 2)]),
    districtTable(modelled, ["Model's district", "Open leaks", "#Lowest pressure"], ({ lowest, margin, node }) =>
      [lowest === null ? "unknown" : [el("span.note", `at ${node}`), " ", el("span.figure", `${figure(lowest)} ± ${figure(margin, 1)} m`)]]),
  ]);
}

function districtTable(districts, headings, figures) {
  if (!districts?.count) return null;
  const { count, rows } = districts;
  const troubles = ({ open, events }) => (open ? [
    ...events.map(({ id, name, tone }) => el("div", el(`a.toned.${tone}`, { href: linkOf(id) }, name))),
    open > events.length && el("div.note", `and ${whole(open - events.length)} more`),
  ] : el("span.muted", "none"));
  return el("div.scroll", table(headings, rows.map((row) => [row.name, troubles(row), ...figures(row)])),
    count > rows.length && el("p.note", `${rows.length} of ${whole(count)}, those with events first.`));
}

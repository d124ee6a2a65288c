// Each group of meters, each of the model's districts and each water balance, with its open events.
"use strict";

function showDistricts(districts, silent) {
  const { groups, modelled, balanced } = districts ?? {};
  refill(byId("districts"), [districts, silent], () => [
    !groups?.count && el("p.muted", "Nothing is known yet."),
    districtTable(groups, ["Group of meters", "Open events", "#Reporting", "#Score"], ({ current, meters, score }) => [
      el(silent || current < meters ? "span.toned.warning" : "span", `${silent ? 0 : whole(current)} of ${whole(meters)}`),
      score === null ? "unknown" : figure(score, 2)]),
    districtTable(modelled, ["Model's district", "Open leaks", "#Lowest pressure"], ({ lowest, margin, node }) =>
      [lowest === null ? "unknown" : [el("span.note", `at ${node}`), " ", el("span.figure", `${figure(lowest)} ± ${figure(margin, 1)} m`)]]),
    districtTable(balanced, ["Water balance", "Open leaks", "#Night flow", "Leakage"], ({ night, leakage, lower, upper, problem }) => [
      night === null ? "unknown" : `${figure(night, 3)} L/s`,
      [leakage === null ? "unknown" : el("span", `${figure(leakage, 3)} L/s `, el("span.note", `${figure(lower, 3)} to ${figure(upper, 3)}`)),
        problem && el("div.toned.warning", problem)]]),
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

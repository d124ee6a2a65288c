// The verdict, the figures beside it, the score, the spectrum and the sources.
"use strict";

const scoreChart = new Surface("The score over time", undefined, "tall");
byId("score").append(scoreChart.box);

function showVerdict({ level, headline, detail, warnings }, site = byId("site").textContent) {
  byId("status").className = `panel ${level}`;
  say(byId("site"), site);
  say(byId("headline"), headline);
  say(byId("detail"), detail);
  refill(byId("warnings"), warnings, () => warnings.map((warning) => el("li", warning)));
  document.title = `${headline} · ${site} · mainswatch`;
}

function showStatus({ site, verdict, results, sources, score, events, analysed_ago: analysed }) {
  showVerdict(verdict, site);
  say(byId("heartbeat"), analysed === null ? "" : `Analysed ${ago(analysed)}`);
  showTiles(results, sources);
  const learning = !results || results.learned < 1;
  scoreChart.show(overTime(score, events.map((event) => event.marks), { score: true, empty: learning ? "There is no score until learning is done" : "No row has a score yet" }));
  const spectra = results?.spectra;
  refill(byId("spectra"), spectra ?? null, () => (spectra?.count ? spectraOf(spectra) : el("p.muted", "There is no baseline yet.")));
  fill(byId("sources"), table(["Source", "State", "#Readings", "#Last arrival", "Rejected"], sources.map(sourceRow)));
}

function showTiles(results, sources) {
  const tile = (name, value, rest, amiss) => el(amiss ? "div.warning" : "div", el("dt", name), el("dd", value, " ", el("small", rest)));
  const up = sources.filter((source) => source.up).length, { time, meters, reporting, learned, rows, late } = results ?? {};
  fill(byId("tiles"),
    Number.isFinite(time) && tile("Latest row", moment(time, true), zone),
    results && tile("Meters reporting", whole(reporting), `of ${whole(meters)}${late ? `, ${whole(late)} late` : ""}`, reporting < meters),
    tile("Sources up", up, `of ${sources.length}`, up < sources.length),
    results && (learned < 1
      ? tile("Learning", `${Math.floor(100 * learned)}%`, el("progress", { value: learned }))
      : tile("Learning", "Done", counted(rows, "row"))));
}

function sourceRow(source) {
  const refused = source.refused.map(([address, why]) => `${address}: ${why}`);
  if (source.refused_count > refused.length) refused.push(`and ${whole(source.refused_count - refused.length)} more`);
  return [
    source.name,
    [source.up ? "Up" : el("span.toned.warning", source.problem ? `Down: ${source.problem}` : "Down"), ...refused.map((text) => el("div.toned.warning", text))],
    whole(source.readings),
    source.last_ago === null ? "never" : ago(source.last_ago),
    Object.entries(source.rejected).map(([why, count]) => `${whole(count)} ${why.replaceAll("_", " ")}`).join(", ") || "none",
  ];
}

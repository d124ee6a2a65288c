// The status page: the figures beside its verdict, the score, the spectrum and the sources.
"use strict";

const scoreChart = new Surface("The score over time", undefined, "tall");
byId("score").append(scoreChart.box);

async function update() {
  const [summary, meters] = await Promise.all([ask("page/summary", { days: wantsDays() }), ask("page/meters", meterQuery())]);
  const id = chosenEvent(summary.events), network = summary.results?.network;
  const [chosen] = await Promise.all([id && ask("page/event", { id }), fetchNetwork(network)]);
  useZone(summary.zone);
  showNetwork(network, summary.events.filter((event) => event.state !== "cleared" || event.id === id));
  showEvents(summary, chosen);
  showDistricts(summary.results?.districts, summary.silent);
  showModel(network);
  showMeters(meters);
  showStatus(summary);
}

function showStatus({ site, verdict, results, sources, score, events, analysed_ago: analysed, reading_ago: heard, silent }) {
  showVerdict(verdict, site);
  say(byId("heartbeat"), analysed === null ? "" : `Analysed ${ago(analysed)}`);
  showTiles(results, sources, heard, silent);
  const learning = !results || results.learned < 1;
  scoreChart.show(overTime(score, events.map((event) => event.marks), { score: true, empty: learning ? "There is no score until learning is done" : "No row has a score yet" }));
  const spectra = results?.spectra;
  refill(byId("spectra"), spectra ?? null, () => (spectra?.count ? spectraOf(spectra) : el("p.muted", "There is no baseline yet.")));
  fill(byId("sources"), table(["Source", "State", "#Readings", "#Last arrival", "Rejected"], sources.map(sourceRow)));
}

function showTiles(results, sources, heard, silent) {
  const tile = (name, value, rest, amiss) => el(amiss ? "div.warning" : "div", el("dt", name), el("dd", value, " ", el("small", rest)));
  const up = sources.filter((source) => source.up).length, { time, meters, reporting, learned, late } = results ?? {};
  fill(byId("tiles"),
    tile("Last reading", heard === null ? "None" : ago(heard), heard === null && "since the start", silent),
    Number.isFinite(time) && tile("Latest row", moment(time, true), zone),
    results && tile("Meters reporting", whole(silent ? 0 : reporting), `of ${whole(meters)}${late ? `, ${whole(late)} late` : ""}`, silent || reporting < meters),
    tile("Sources up", up, `of ${sources.length}`, up < sources.length),
    learned < 1 && tile("Learning", `${Math.floor(100 * learned)}%`, el("progress", { value: learned })));
}

function sourceRow(source) {
  const refused = source.refused.map(([address, why]) => `${address}: ${why}`);
  if (source.refused_count > refused.length) refused.push(`and ${whole(source.refused_count - refused.length)} more`);
  return [
    source.name,
    [source.up ? "Up" : el("span.toned.warning", source.problem ? `Down: ${source.problem}` : "Down"), ...[...refused, ...source.limits].map((text) => el("div.toned.warning", text))],
    whole(source.readings),
    source.last_ago === null ? "never" : ago(source.last_ago),
    Object.entries(source.rejected).map(([why, count]) => `${whole(count)} ${why.replaceAll("_", " ")}`).join(", ") || "none",
  ];
}

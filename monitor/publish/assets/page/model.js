// What the readings show to be wrong with an EPANET model, and the links that operators have stated.
"use strict";

function showModel(network) {
  byId("model").hidden = !network || network.linear;
  if (byId("model").hidden) return;
  const { corrections, corrected, stated } = network;
  refill(byId("stated"), stated, () => stated.map(statedRow));
  refill(byId("corrections"), [corrections, corrected], () => [
    corrected > 0 && el("div.scroll", table(["Kind", "Where", "#Was", "#Now", "#95% bounds", "#Confidence", "What the readings show"], corrections.map(correctionRow))),
    el("p.note", corrected > corrections.length && `The first ${corrections.length} of ${whole(corrected)}. `,
      corrected ? "The estimate allows for these. “mainswatch calibrate” writes them into the model." : "The readings so far support no correction. That does not show the model to be right."),
  ]);
}

function correctionRow({ kind, element, tag, was, now, lower, upper, unit, confidence, summary }) {
  const word = (open) => (open ? "open" : "shut"), number = (value) => (value === null ? "unknown" : figure(value, 4));
  const values = kind === "status" ? [word(was), word(now), ""] : [number(was), `${number(now)} ${unit}`, `${number(lower)} to ${number(upper)}`];
  return [kind.replace("_", " "), tag || element || "everywhere", ...values, percent(confidence), summary];
}

function statedRow({ link, status, start, by, note }) {
  const text = `${link}, from ${moment(start)}`;
  const release = () => confirmAction({ verb: "Release", target: link, effect: "It follows the model and the meters again.", path: linkPath(link, "release") });
  return el("div.bar", el("span.badge.normal", status), el("span", text), el("span.note", [by, note].filter(Boolean).join(": ")),
    el("button.push", { name: link, onclick: release }, "Release"));
}

const linkPath = (link, verb) => `api/links/${encodeURIComponent(link)}/${verb}`;

byId("state-link").onclick = () => {
  const link = input("link", { required: true, pattern: ".*\\S.*" }), from = input("from", { value: "now" });
  const radios = ["shut", "open"].map((value) => input("status", { type: "radio", value, required: true }));
  confirmAction({
    verb: "State", effect: "The estimate takes this over what the model and the meters say, until the link is released.",
    fields: [el("label", "The link's id in the model", link), ...radios.map((radio) => el("label.choice", radio, capital(radio.value))),
      el("label", "From", from, el("span.note", `Such as now, 08:00, tomorrow 08:00 or 2025-03-01 08:00, in ${zone} time.`))],
    path: () => linkPath(link.value.trim(), radios.find((radio) => radio.checked).value),
    values: () => ({ from: from.value }),
  });
};

// A pageful of meters, each against its band. The daemon searches and sorts, so any number of them is quick.
"use strict";

const shelf = { page: 0 };
const wantsDays = () => byId("span").value === "days";
const meterQuery = () => ({ find: byId("find").value, page: shelf.page, days: wantsDays(), furthest: byId("order").value === "furthest" });

function turnTo(page) {
  shelf.page = page;
  refresh();
}

function pickMeter(tag) {
  byId("find").value = tag;
  byId("find").scrollIntoView({ block: "center", behavior: "smooth" });
  turnTo(0);
}

function showMeters({ count, page, pages, meters }) {
  shelf.page = page;
  say(byId("page"), `${counted(count, "meter")}${pages > 1 ? `, page ${page + 1} of ${whole(pages)}` : ""}`);
  [byId("earlier").disabled, byId("later").disabled] = [page === 0, page === pages - 1];
  showCards(byId("meters"), meters);
}

// The figures stay, and only their contents change.
function showCards(host, cards) {
  while (host.children.length > cards.length) host.lastChild.remove();
  cards.forEach((card, at) => {
    const held = host.children[at] ?? host.appendChild(el("figure",
      el("figcaption"), new Surface("").box, el("p.note", AWAY), new Surface(AWAY, undefined, "strip").box));
    const { tag, unit, now, suspect, marks, late, chart } = card, events = marks ? [marks] : [];
    const [, { surface }, legend, strip] = held.children;
    legend.hidden = strip.hidden = !chart.away;
    if (chart.away) strip.surface.show(awayOverTime(chart, events));
    refill(held.firstChild, [tag, now, suspect], () => [
      el("b", tag),
      now && (now.measured === null ? el("span.push.toned.warning", "no reading") : el("span.push", `${figure(now.measured)} ${unit}`)),
      now && el("span.second",
        suspect && el(`span.badge.${marks.silent ? "warning" : "alarm"}`, suspect.toLowerCase()),
        el("span.note.push", now.lower === null ? "not checked" : `expected ${between(now.lower, now.upper)}`)),
      !now && el("span.note", unit),
    ]);
    surface.canvas.ariaLabel = `${tag} against its band`;
    surface.show(overTime(chart, events, { unit, empty: late ? "Its readings come late, and are analysed apart" : undefined }));
  });
}

fill(byId("meter-keys"), bandKeys());
for (const id of ["find", "order"]) byId(id).oninput = () => turnTo(0);
byId("span").oninput = () => refresh();
byId("earlier").onclick = () => turnTo(shelf.page - 1);
byId("later").onclick = () => turnTo(shelf.page + 1);

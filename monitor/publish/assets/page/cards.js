// Meters against their bands.
"use strict";

// The figures stay, and only their contents change. A card with no `now` is of the past.
function showCards(host, cards) {
  while (host.children.length > cards.length) host.lastChild.remove();
  cards.forEach((card, at) => {
    const held = host.children[at] ?? host.appendChild(el("figure",
      el("figcaption"), new Surface("").box, el("p.note", AWAY), new Surface(AWAY, undefined, "strip").box));
    const { tag, unit, now, suspect, events, late, chart } = card;
    const [, { surface }, legend, strip] = held.children;
    legend.hidden = strip.hidden = !chart.away;
    if (chart.away) strip.surface.show(awayOverTime(chart, events));
    refill(held.firstChild, [tag, unit, now, suspect], () => [
      el("a", { href: urlOf(`events?${new URLSearchParams({ meter: tag })}`), title: "This meter's events" }, el("b", tag)),
      now && (now.measured === null ? el("span.push.toned.warning", "no reading") : el("span.push", `${figure(now.measured)} ${unit}`)),
      now && el("span.second",
        suspect && el(`span.badge.${events[0].silent ? "warning" : "alarm"}`, suspect.toLowerCase()),
        el("span.note.push", now.lower === null ? "not checked" : `expected ${between(now.lower, now.upper)}`)),
      !now && el("span.note", unit),
    ]);
    surface.canvas.ariaLabel = `${tag} against its band`;
    surface.show(overTime(chart, events, { unit, empty: late ? "Its readings come late, and are analysed apart" : undefined }));
  });
}

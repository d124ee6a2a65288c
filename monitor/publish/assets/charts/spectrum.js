// Each group's smallest eigenvalues, and the meters that carry its weakest direction.
"use strict";

function spectraOf({ count, groups }) {
  const rest = count > groups.length && `The ${groups.length} groups with the highest scores, of ${whole(count)}.`;
  return [el("div.spectra", groups.map(spectrumOf)), rest && el("p.note", rest)];
}

function spectrumOf({ name, meters, eigenvalues, carriers }) {
  const values = eigenvalues.map((value) => Math.max(value, 1e-12));
  const draw = (pen, width, height) => {
    if (!values.length) return null;
    const across = { low: 0.5, high: values.length + 0.5, ticks: () => values.map((_, at) => [at + 1, `${at + 1}`]) };
    const { x, y, bottom } = frame(pen, width, height, across, logAxis(extent(values)));
    values.forEach((value, at) => {
      stroke(pen, colour("band"), 3, [[x(at + 1), bottom], [x(at + 1), y(value)]]);
      disc(pen, x(at + 1), y(value), 3.5, colour("accent"));
    });
    return (pointer) => {
      const at = nearest(values.length, (each) => Math.abs(x(each + 1) - pointer), 20);
      return at >= 0 && figure(eigenvalues[at], 3);
    };
  };
  return el("figure",
    el("figcaption", el("b", name || "All meters"), el("span.note", counted(meters, "meter"))),
    new Surface(`The smallest eigenvalues of ${name}`, draw).box,
    el("p.note", `Weakest direction: ${carriers.map(({ tag, share }) => `${tag} ${percent(share)}`).join(", ")}`));
}

// Points, joined or not, on any two axes.
"use strict";

// A series is {x, y, shade(at), joined, ringed(at), tell(at)}.
function plotted(across, up, series, { limit = false } = {}) {
  return (pen, width, height) => {
    const plot = frame(pen, width, height, across, up), points = [];
    if (limit) threshold(pen, plot);
    for (const { x, y, shade, joined, ringed, tell } of series) {
      const own = x.map((value, at) => [plot.x(value), plot.y(y[at] ?? Infinity)]);
      if (joined) stroke(pen, shade(0), 1.6, own);
      own.forEach((point, at) => {
        const far = ringed?.(at);
        pen.globalAlpha = joined || far ? 1 : 0.65;
        disc(pen, ...point, far ? 4.5 : 2.5, shade(at), far && colour("alarm"));
        points.push([...point, () => tell(at)]);
      });
      pen.globalAlpha = 1;
    }
    return (x, y) => points[nearest(points.length, (at) => Math.hypot(points[at][0] - x, points[at][1] - y), 14)]?.[2]();
  };
}

// Draws each row's direction and its score, coloured by cluster.
"use strict";

const report = embedded();
const shadeOfCluster = (cluster) => palette("clusters").at((cluster - 1) % palette("clusters").length);
const rows = {
  shade: (at) => shadeOfCluster(report.cluster[at]),
  ringed: (at) => report.outlier[at],
  tell: (at) => `Row ${report.row[at]}\nscore ${figure(report.score[at], 3)}, cluster ${report.cluster[at]}`,
};
const cosines = linearAxis([-1, 1], { pad: 0.03 });
byId("plane").append(new Surface("The direction of each row",
  plotted(cosines, cosines, [{ ...rows, x: report.along, y: report.across }]), "square").box);
byId("scores").append(new Surface("The score of each row",
  plotted(linearAxis([1, report.rows], { pad: 0.02, least: 1 }), logAxis([0.1, Math.min(extent([2], report.score)[1], 999)]),
    [{ ...rows, x: report.row, y: report.score }], { limit: true }), "square").box);
document.querySelectorAll("#clusters .dot").forEach((dot, at) => dot.style.setProperty("--tone", shadeOfCluster(at + 1)));

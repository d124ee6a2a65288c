// A canvas that follows its size, the screen's density and the colour scheme, with a tip under the pointer.
"use strict";

const FONT = "11px system-ui, sans-serif";
const darkness = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  return colours.get(name);
}

const palette = (name) => colour(name).split(/,\s*/);

function repaintAll() {
  colours.clear();
  for (const box of document.querySelectorAll(".surface")) box.surface.paint();
}
darkness.addEventListener("change", repaintAll);
matchMedia("print").addEventListener("change", repaintAll);

class Surface {
  // `draw(pen, width, height)` may return `(x, y) => text`, which tells what is at a point.
  constructor(label, draw = () => {}, size = "") {
    this.draw = draw;
    this.canvas = el("canvas", { role: "img", ariaLabel: label });
    this.tip = el("div.tip", { hidden: true });
    this.box = el(`div.surface.${size}`, { surface: this }, this.canvas, this.tip);
    new ResizeObserver(() => this.paint()).observe(this.box);
    this.canvas.addEventListener("pointermove", (event) => this.point([event.offsetX, event.offsetY]));
    this.canvas.addEventListener("pointerleave", () => this.point(null));
  }

  show(draw) {
    this.draw = draw;
    this.paint();
  }

  paint() {
    const { clientWidth: width, clientHeight: height } = this.box;
    if (!width || !height) return;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: FONT, lineJoin: "round", lineCap: "round", textBaseline: "middle" });
    this.tell = this.draw(pen, width, height);
    this.point(this.pointer);
  }

  point(pointer) {
    this.pointer = pointer;
    const text = pointer && this.tell?.(...pointer);
    this.tip.hidden = !text;
    if (!text) return;
    say(this.tip, text);
    const [x, y] = pointer, left = x > this.box.clientWidth / 2 ? x - this.tip.offsetWidth - 12 : x + 12;
    Object.assign(this.tip.style, { left: `${left}px`, top: `${y - this.tip.offsetHeight - 6}px` });
  }
}

function stroke(pen, shade, width, points, dashes = []) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  Object.assign(pen, { strokeStyle: shade, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

function disc(pen, x, y, radius, inside, edge) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  if (inside) Object.assign(pen, { fillStyle: inside }).fill();
  if (edge) Object.assign(pen, { strokeStyle: edge, lineWidth: 1.4 }).stroke();
}

function write(pen, text, x, y, align, shade = colour("muted")) {
  Object.assign(pen, { fillStyle: shade, textAlign: align }).fillText(text, x, y);
}

// The one of `count` things that is nearest to a point, within reach; or −1.
function nearest(count, distanceOf, reach) {
  let best = -1;
  for (let at = 0; at < count; at++) {
    const distance = distanceOf(at);
    if (distance < reach) [best, reach] = [at, distance];
  }
  return best;
}

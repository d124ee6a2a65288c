// The part of a map that is in view. Dragging pans it; Ctrl and the wheel, or a double click, zooms it.
"use strict";

class MapView {
  constructor(bounds, canvas, changed) {
    Object.assign(this, { bounds, changed });
    this.reset();
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) this.pan(event.movementX, event.movementY);
    });
    canvas.addEventListener("dblclick", (event) => this.zoomBy(2, event.offsetX, event.offsetY));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return; // the wheel alone scrolls the page
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
    }, { passive: false });
  }

  reset() {
    this.goTo(this.bounds.map(([low, high]) => (low + high) / 2), 1);
  }

  goTo(centre, zoom) {
    Object.assign(this, { centre, zoom });
    this.changed();
  }

  // Call before drawing.
  fit(width, height) {
    const [across, up] = this.bounds.map(([low, high]) => high - low);
    Object.assign(this, { width, height, scale: this.zoom * Math.min((width - 48) / across, (height - 48) / up) });
  }

  x(value) { return this.width / 2 + (value - this.centre[0]) * this.scale; }
  y(value) { return this.height / 2 - (value - this.centre[1]) * this.scale; }

  // The pixels of those points that are in view.
  seen(points) {
    return points.filter(Boolean).map(([x, y]) => [this.x(x), this.y(y)])
      .filter(([x, y]) => x >= 0 && x <= this.width && y >= 0 && y <= this.height);
  }

  // False only if all of a line lies beyond one edge.
  touches(points) {
    let beyond = 15;
    for (const point of points) {
      const x = this.x(point[0]), y = this.y(point[1]);
      beyond &= (x < 0) | ((x > this.width) << 1) | ((y < 0) << 2) | ((y > this.height) << 3);
    }
    return !beyond;
  }

  trace(path, points) {
    points.forEach((point, at) => path[at ? "lineTo" : "moveTo"](this.x(point[0]), this.y(point[1])));
  }

  // From a pixel to a line, in pixels.
  distance(points, x, y) {
    let least = Infinity;
    for (let at = 1; at < points.length; at++) {
      const x1 = this.x(points[at - 1][0]), y1 = this.y(points[at - 1][1]), across = this.x(points[at][0]) - x1, down = this.y(points[at][1]) - y1;
      const share = Math.min(Math.max(((x - x1) * across + (y - y1) * down) / (across ** 2 + down ** 2 || 1), 0), 1);
      least = Math.min(least, Math.hypot(x1 + share * across - x, y1 + share * down - y));
    }
    return least;
  }

  pan(right, down) {
    this.goTo([this.centre[0] - right / this.scale, this.centre[1] + down / this.scale], this.zoom);
  }

  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const zoom = Math.min(this.zoom * factor, 1000), moved = (1 - this.zoom / zoom) / this.scale;
    if (zoom <= 1) return this.reset();
    this.goTo([this.centre[0] + (x - this.width / 2) * moved, this.centre[1] - (y - this.height / 2) * moved], zoom);
  }
}

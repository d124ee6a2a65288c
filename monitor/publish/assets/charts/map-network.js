// Where things are in a network. A place is a node's position, or the count of nodes plus a link's.
"use strict";

class Network {
  constructor(geometry) {
    Object.assign(this, geometry);
    this.node = new Map(this.nodes.map((name, at) => [name, at]));
    this.link = new Map(this.links.map((name, at) => [name, this.nodes.length + at]));
    this.meter = new Map(this.meters.tags.map((tag, at) => [tag, this.meters.at[at]]));
    this.bounds = [extent(this.x), extent(this.y)];
  }

  // Null where the model has no coordinates.
  point(place) {
    if (place === undefined) return null;
    const link = place - this.nodes.length;
    const [from, to] = link < 0 ? [place, place] : [this.ends[2 * link], this.ends[2 * link + 1]];
    if (this.x[from] === null || this.x[to] === null) return null;
    return [(this.x[from] + this.x[to]) / 2, (this.y[from] + this.y[to]) / 2];
  }

  // The likeliest comes first, and is a node. A name that a node and a link share means the nearer to that.
  area(names) {
    const points = [];
    for (const name of names) {
      const both = [this.point(this.node.get(name)), this.point(this.link.get(name))].filter(Boolean);
      const away = ([x, y]) => (points.length ? Math.hypot(x - points[0][0], y - points[0][1]) : 0);
      if (both.length) points.push(both.sort((one, other) => away(one) - away(other))[0]);
    }
    return points;
  }

  find(text) {
    const wanted = text.trim().toLowerCase();
    for (const places of [this.meter, this.node, this.link]) {
      for (const [name, place] of places) if (name.toLowerCase() === wanted) return this.point(place);
    }
    return null;
  }
}

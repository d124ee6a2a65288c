// Where things are in a network. A place is a node's position, or the count of nodes plus a link's.
"use strict";

class Network {
  constructor(geometry) {
    Object.assign(this, geometry);
    this.node = new Map(this.nodes.map((name, at) => [name, at]));
    this.link = new Map(this.links.map((name, at) => [name, this.nodes.length + at]));
    this.meter = new Map(this.meters.tags.map((tag, at) => [tag, this.meters.at[at]]));
    this.courses = this.links.map((_, link) => this.courseOf(link));
    const bends = Object.values(this.bends).flat();
    this.bounds = [this.x, this.y].map((values, axis) => extent(values, bends.filter((_, at) => at % 2 === axis)));
  }

  // A link's points from end to end; none where the model has no coordinates.
  courseOf(link) {
    const [from, to] = [0, 1].map((end) => this.point(this.ends[2 * link + end])), bends = this.bends[link] ?? [];
    const between = Array.from({ length: bends.length / 2 }, (_, at) => bends.slice(2 * at, 2 * at + 2));
    return from && to ? [from, ...between, to] : [];
  }

  course(name) {
    return this.courses[this.link.get(name) - this.nodes.length] ?? [];
  }

  // Null where the model has no coordinates.
  point(place) {
    if (place === undefined) return null;
    if (place < this.nodes.length) return this.x[place] === null ? null : [this.x[place], this.y[place]];
    const course = this.courses[place - this.nodes.length], middle = (course.length - 1) / 2;
    return course.length ? [0, 1].map((axis) => (course[Math.floor(middle)][axis] + course[Math.ceil(middle)][axis]) / 2) : null;
  }

  // The points of these elements. An id that a node and a link share means the node, unless they are `onLinks`.
  area(names, onLinks = false) {
    const [first, second] = onLinks ? [this.link, this.node] : [this.node, this.link];
    return names.map((name) => this.point(first.get(name) ?? second.get(name))).filter(Boolean);
  }

  // All that an event marks.
  pointsOf({ area, on_links: onLinks, leaks, suspects }) {
    return [
      ...this.area(area, onLinks),
      ...leaks.flatMap(({ nodes, pipes }) => [...this.area(nodes), ...pipes.flatMap((pipe) => this.course(pipe))]),
      ...suspects.map((tag) => this.point(this.meter.get(tag))).filter(Boolean),
    ];
  }

  find(text) {
    const wanted = text.trim().toLowerCase();
    for (const places of [this.meter, this.node, this.link]) {
      for (const [name, place] of places) if (name.toLowerCase() === wanted) return this.point(place);
    }
    return null;
  }
}

// Builds elements. Text only ever goes in as text, so no name can become markup.
"use strict";

const byId = (id) => document.getElementById(id);
const embedded = () => JSON.parse(byId("data").textContent);

// `el("p.note", {title: "…"}, "text", child)`. Children that are null, false or empty are left out.
function el(what, ...rest) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (rest[0]?.constructor === Object) Object.assign(element, rest.shift());
  return fill(element, ...rest);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

// Rebuilds only when `state` has changed, so that a refresh disturbs no focus, selection or click.
function refill(element, state, build) {
  const text = JSON.stringify(state);
  if (element.builtFrom === text) return;
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  fill(element, build());
  element.builtFrom = text;
  if (focused) [...element.querySelectorAll("button")].find((each) => each.name === focused)?.focus();
}

function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A heading that begins with # is of a column of numbers.
function table(headings, rows) {
  const cell = (tag, at, content) => el(headings[at].startsWith("#") ? `${tag}.number` : tag, content);
  return el("table",
    el("tr", headings.map((heading, at) => cell("th", at, heading.replace("#", "")))),
    rows.map((row) => el("tr", row.map((content, at) => cell("td", at, content)))));
}

const key = (kind, text) => el(`span.key.${kind}`, text);

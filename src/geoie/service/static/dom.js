// Building elements. Text only ever enters the page as a text node, never as markup.

export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A place without a name is called as the service's explanations call it, such as "Bar 402". */
export const nameOf = (place) => place.name || `${place.category || "Place"} ${place.poi}`;
/** The category, unless `nameOf` has said it already. */
export const kindOf = (place) => place.name && place.category;
export const capitalised = (text) => text.replace(/^./u, (letter) => letter.toUpperCase());
export const facts = (...parts) => parts.filter(Boolean).join(" · ");
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const note = (...children) => html("p", { class: "note" }, ...children);

export function distance(km) {
  if (km == null) return "";
  return km < 0.995 ? `${Math.round(km * 100) * 10} m` : `${Number(km.toFixed(km < 10 ? 1 : 0)).toLocaleString("en")} km`;
}

export const bar = (fraction) =>
  html("span", { class: "bar" }, html("i", { style: { width: `${100 * Math.max(fraction, 0)}%` } }));

/** A line of a list. With `onclick` it is a button. */
export function row({ title, detail, before, below, after, tone, onclick }) {
  const words = html("span", { class: "words" },
    html("b", { title }, title), detail && html("small", {}, detail), below);
  const attributes = { class: tone ? `row tone-${tone}` : "row", ...(onclick && { onclick }) };
  return html("li", {}, html(onclick ? "button" : "div", attributes, before, words, after));
}

/** A small button that removes something. Focus moves to `focusId`, as the chip itself will go. */
export function chip(text, label, focusId, remove) {
  const onclick = () => {
    byId(focusId).focus();
    remove();
  };
  return html("li", {}, html("button", { "aria-label": label, title: label, onclick }, html("span", {}, text), "×"));
}

/** A row of tabs from pairs of a value and a title. */
export const tabs = (choices, current, choose) => html("div", { class: "tabs" }, choices.map(([value, title]) =>
  html("button", { "aria-pressed": value === current, onclick: () => choose(value) }, title)));

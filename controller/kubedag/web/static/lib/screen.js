// The whole screen is one function of the address and of what has been loaded. This draws it, and holds its state.

import { render } from "./dom.js";

let root, view;
let isDue = false;
let kept = new Map();
let previous = new Map();
let effects = [];

export function start(element, app) {
  [root, view] = [element, app];
  redraw();
  // For clocks and "3 minutes ago".
  setInterval(() => document.hidden || redraw(), 1000);
}

export function redraw() {
  if (isDue || !view) return;
  isDue = true;
  queueMicrotask(draw);
}

function draw() {
  isDue = false;
  [previous, kept, effects] = [kept, new Map(), []];
  render(root, view());
  for (const [name, value] of previous) if (!kept.has(name)) value.dispose?.();
  for (const effect of effects) effect();
}

/** An object that lasts as long as every drawing asks for it. Then its `dispose` is called, if it has one. */
export function keep(name, make = () => ({})) {
  if (!kept.has(name)) kept.set(name, previous.get(name) ?? make());
  return kept.get(name);
}

/** The result of `compute`, which is called again only when one of the inputs is another. */
export function memo(name, inputs, compute) {
  const cell = keep(`memo ${name}`);
  if (!cell.inputs || inputs.some((input, index) => input !== cell.inputs[index])) {
    Object.assign(cell, { inputs, value: compute() });
  }
  return cell.value;
}

export function afterDraw(effect) {
  effects.push(effect);
}

export function change(state, fields) {
  Object.assign(state, fields);
  redraw();
}

export function setTitle(...parts) {
  const title = [...parts.filter(Boolean), "kubedag"].join(" · ");
  if (document.title !== title) document.title = title;
}

// Choices that belong to the browser and not to a link.

import { redraw } from "./screen.js";

export const preference = (name) => localStorage.getItem(`kubedag.${name}`);

export function prefer(name, value) {
  localStorage.setItem(`kubedag.${name}`, value);
  redraw();
}

// What surrounds every graph: its search, its legend and its zoom.

import { h } from "../lib/dom.js";
import { number } from "../lib/words.js";
import { iconButton } from "../parts/controls.js";
import { findBox } from "./view-parts.js";

const ZOOM_STEP = 1.4;

export const findInGraph = (route, canvas, label) => [
  findBox(route, { onkeydown: ({ key }) => key === "Enter" && canvas.selectNextMatch() }, label),
  route.query.find && h("span.muted", { role: "status" }, `${number(canvas.matches.length)} found`),
];

export function graphFrame(canvas, legend) {
  return h(
    "div.graph",
    canvas.element,
    legend && h("div.legend", legend),
    h(
      "div.zoom",
      iconButton("plus", "Zoom in", () => canvas.viewport.zoom(ZOOM_STEP), { shortcut: "+" }),
      iconButton("minus", "Zoom out", () => canvas.viewport.zoom(1 / ZOOM_STEP), { shortcut: "-" }),
      iconButton("fit", "Fit the whole graph", () => canvas.viewport.fit(), { shortcut: "0" }),
    ),
  );
}

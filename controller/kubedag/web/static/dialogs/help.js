// The keys, and what the glyphs mean.

import { h } from "../lib/dom.js";
import { openDialog } from "../parts/dialog.js";
import { legend, STATES } from "../parts/states.js";

const KEYS = [
  ["d r", "Go to the Dags, the runs"],
  ["/", "Search, or find a task"],
  ["j k", "Next and previous row of a list"],
  ["1 … 7", "A Dag's views"],
  ["g", "Focus the grid or the graph"],
  ["← ↑ → ↓", "Move there; with Shift, pan the graph"],
  ["+ - 0", "Zoom the graph in, out, to fit"],
  ["t b", "Trigger, backfill"],
  ["c m", "Clear or mark what is selected"],
  ["f w", "Filter the log, widen its panel"],
  ["Esc", "Close the dialog or the task"],
];

export function helpDialog() {
  const entry = ([keys, meaning]) => [
    h(
      "dt",
      keys.split(" ").map((key) => (key === "…" ? key : h("kbd", key))),
    ),
    h("dd", meaning),
  ];
  openDialog(() => ({ title: "Keys and states", body: [h("dl.keys", KEYS.map(entry)), legend(STATES)] }));
}

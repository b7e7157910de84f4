// Short messages that say what an action did.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/screen.js";
import { sentence } from "../lib/words.js";

const shown = new Set();
let serial = 0;

export function toast(text, tone = "info") {
  const message = h("div.toast", { key: serial++, "data-tone": tone }, text);
  shown.add(message);
  setTimeout(() => shown.delete(message) && redraw(), tone === "error" ? 10000 : 3500);
  redraw();
}

export const toastFailure = (error) => toast(sentence(error.message), "error");
export const toasts = () => h("div.toasts", { role: "status" }, [...shown]);

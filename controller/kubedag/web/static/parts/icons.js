// Line icons on a grid of 16.

import { h } from "../lib/dom.js";

const PATHS = {
  play: "M4.5 2.8v10.4L13 8z",
  redo: "M13.3 9A5.4 5.4 0 1 1 12 4.3L13.5 6M13.5 2.5V6H10",
  history: "M2.7 9A5.4 5.4 0 1 0 4 4.3L2.5 6M2.5 2.5V6H6M8 5.5V8.3L10 9.5",
  flag: "M3.5 14V2.5H12.5L10.5 5.8L12.5 9H3.5",
  stop: "M4 4h8v8H4z",
  close: "M4 4l8 8M12 4l-8 8",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8L6 12.5",
  down: "M3.5 6L8 10.5L12.5 6",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  widen: "M9.5 2.5h4v4M13.5 2.5L9.3 6.7M6.5 13.5h-4v-4M2.5 13.5l4.2-4.2",
  download: "M8 2.5v8M4.5 7L8 10.5L11.5 7M3 13.5h10",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  wrap: "M2.5 4h11M2.5 8h9a2 2 0 0 1 0 4H8.5M10 10.3L8.3 12l1.7 1.7M2.5 12h3",
  edit: "M2.5 13.5l.7-3.2L11 2.5L13.5 5l-7.8 7.8z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  warning: "M8 2L14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  info: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7.5V11M8 5.2v.1",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3.3L10.3 9.5",
  person: "M8 2.5a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 0 0 0-5.4M2.8 13.8c1-4.5 9.4-4.5 10.4 0",
  theme: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a4.8 4.8 0 0 0 7 7z",
  keyboard: "M1.5 4h13v8.5h-13zM4.3 6.8h.1M6.8 6.8h.1M9.2 6.8h.1M11.7 6.8h.1M5 9.8h6",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M11 5.2L13.8 8L11 10.8",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));

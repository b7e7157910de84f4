// Names over a graph that is too small for its own text. As on a map, those that would overlap are left out.

import { h } from "../lib/dom.js";

const HEIGHT = 12;
const CELL = 6.1;
const MAX_LENGTH = 32;

const shortened = (name) => (name.length > MAX_LENGTH ? `${name.slice(0, 12)}…${name.slice(13 - MAX_LENGTH)}` : name);
const widthOf = (text) => CELL * text.replace(/[\u2e80-\uffff]/g, "xx").length + 6;

/** The first of the `nodes` are the first to get a place. */
export function labels(nodes, viewport) {
  const { clientWidth, clientHeight } = viewport.frame;
  const byRow = new Map();
  return nodes.map((node) => {
    const x = (node.x - viewport.x) * viewport.scale + clientWidth / 2;
    const top = (node.y - viewport.y) * viewport.scale + (clientHeight - HEIGHT) / 2;
    if (x < 0 || x > clientWidth || top < -HEIGHT || top > clientHeight) return null;
    const text = shortened(node.name);
    const width = widthOf(text);
    const left = Math.max(0, Math.min(x - width / 2, clientWidth - width));
    const row = Math.floor(top / HEIGHT);
    const overlaps = (other) => Math.abs(other.top - top) < HEIGHT && other.left < left + width && left < other.right;
    if ([row - 1, row, row + 1].some((each) => byRow.get(each)?.some(overlaps))) return null;
    byRow.set(row, [...(byRow.get(row) ?? []), { top, left, right: left + width }]);
    return h("span", { key: node.id, "data-state": node.state, style: { translate: `${left}px ${top}px` } }, text);
  });
}

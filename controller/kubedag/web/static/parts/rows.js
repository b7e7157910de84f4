// A scrolling list of rows of one height, of which only those near the window exist.

import { h } from "../lib/dom.js";
import { afterDraw, change, keep } from "../lib/screen.js";

const SPARE = 8;

/** `name` is also its class. The row at index `reveal` is scrolled to whenever that index changes. */
export function virtualRows(name, { items, height, header, row, reveal = -1, props = {} }) {
  const state = keep(`rows ${name}`, () => ({ top: 0, revealed: -1 }));
  const visible = Math.ceil(innerHeight / height);
  const first = Math.max(0, Math.min(state.top, items.length - visible) - SPARE);
  const shown = items.slice(first, first + visible + 3 * SPARE);

  function onscroll({ target }) {
    const top = Math.floor(target.scrollTop / height / SPARE) * SPARE;
    if (top !== state.top) change(state, { top });
  }

  afterDraw(() => {
    if (reveal >= 0 && reveal !== state.revealed)
      scrollToRow(document.querySelector(`.rows.${name}`), reveal * height, height);
    state.revealed = reveal;
  });
  const style = { height: `${items.length * height}px`, "padding-top": `${first * height}px`, "--row": `${height}px` };
  return h(
    `div.rows.${name}`,
    { onscroll, ...props },
    h("div.rows-head", header),
    h(
      "div.rows-body",
      { style },
      shown.map((item, index) => row(item, first + index)),
    ),
  );
}

function scrollToRow(scroller, top, height) {
  const room = scroller.clientHeight - scroller.firstChild.offsetHeight;
  const nearest = Math.min(top, Math.max(scroller.scrollTop, top + height - room));
  scroller.scrollTop = Math.abs(nearest - scroller.scrollTop) > 3 * height ? top - room / 2 : nearest;
}

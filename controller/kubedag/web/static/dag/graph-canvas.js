// Brings the server's picture of a Dag to life: states, selection, matches and keys.

import { create } from "../lib/dom.js";
import { durationOf, secondsOf } from "../lib/time.js";
import { includes, number } from "../lib/words.js";
import { isAllowedFailure, stateName } from "../parts/states.js";
import { Viewport } from "./viewport.js";

const READABLE_SCALE = 0.6;
const CLOSE_SCALE = 0.85;
const CAPTION_CELL = 6.7;
const PAN_STEP = 120;
const GLYPHS = { success: "✓", failed: "✕", upstream_failed: "↑", skipped: "»", running: "▸", up_for_retry: "↻" };
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function nodeOf(element) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) =>
    Number(element.querySelector("rect").getAttribute(name)),
  );
  const caption = element.querySelector(".caption");
  const box = { x: x + width / 2, y: y + height / 2, width, height };
  return { id: element.dataset.task, element, caption, kind: caption.textContent, links: [], neighbours: [], ...box };
}

function captionOf(node, task) {
  if (!task || task.state === "none") return node.kind;
  const state = `${GLYPHS[task.state] ?? "…"} ${stateName(task.state)}${isAllowedFailure(task) ? ", allowed" : ""}`;
  const extra = task.width === null ? (secondsOf(task) ? durationOf(task) : "") : `×${number(task.width)}`;
  return (state.length + extra.length + 1) * CAPTION_CELL < node.width - 16 ? `${state} ${extra}` : state;
}

export class GraphCanvas {
  onSelect = null;
  #selected;
  #find = "";
  #tasks = new Map();

  constructor(markup) {
    const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
    svg.querySelector("title").remove();
    this.element = create(
      "div.canvas",
      {
        tabindex: 0,
        role: "application",
        "aria-label": "Graph. The arrow keys move between tasks.",
        "data-key": "g",
        onclick: () => this.element.focus(),
        onkeydown: (event) => this.#key(event),
      },
      svg,
    );
    this.nodes = new Map([...svg.querySelectorAll(".task")].map((element) => [element.dataset.task, nodeOf(element)]));
    for (const link of svg.querySelectorAll(".link")) {
      const ends = [this.nodes.get(link.dataset.source), this.nodes.get(link.dataset.target)];
      ends.forEach((node, side) => node.links.push(link) && node.neighbours.push(ends[1 - side]));
    }
    this.hasItemLinks = Boolean(svg.querySelector(".link[data-per-item]"));
    this.viewport = new Viewport(this.element, svg, {
      onResize: () => this.#frame(),
      onTap: (target) => this.onSelect(target.closest(".task")?.dataset.task),
    });
  }

  dispose() {
    this.viewport.observer.disconnect();
  }

  update({ tasks, selected, find }) {
    this.#tasks = tasks;
    for (const node of this.nodes.values()) {
      const task = tasks.get(node.id);
      const [state, caption] = [task?.state ?? "none", captionOf(node, task)];
      if (node.state !== state) node.element.dataset.state = node.state = state;
      if (node.shown !== caption) node.caption.textContent = node.shown = caption;
    }
    this.#select(this.nodes.get(selected));
    if (find === this.#find) return;
    this.#find = find;
    for (const node of this.nodes.values()) node.element.classList.toggle("unmatched", !includes(node.id, find));
    this.#reveal(this.matches[0]);
  }

  get matches() {
    return this.#find ? [...this.nodes.values()].filter((node) => includes(node.id, this.#find)) : [];
  }

  selectNextMatch() {
    const { matches } = this;
    if (matches.length) this.onSelect(matches[(matches.indexOf(this.#selected) + 1) % matches.length].id);
  }

  #select(node) {
    if (node === this.#selected) return;
    for (const [each, isOn] of [
      [this.#selected, false],
      [node, true],
    ]) {
      if (each) [each.element, ...each.links].forEach((element) => element.classList.toggle("selected", isOn));
    }
    this.#selected = node;
    this.#reveal(node);
  }

  #reveal(node) {
    const { viewport } = this;
    if (!node || !this.element.clientWidth || (viewport.contains(node) && viewport.scale >= READABLE_SCALE)) return;
    viewport.wasMoved = true;
    viewport.frameAround(node.x, node.y, Math.max(viewport.scale, CLOSE_SCALE));
  }

  /** A graph too large to read whole opens at what matters most. */
  #frame() {
    const { viewport } = this;
    if (viewport.wasMoved) {
      viewport.show(viewport.x, viewport.y);
      return this.#reveal(this.#selected);
    }
    const nodes = [...this.nodes.values()];
    const inState = (state) => nodes.find((node) => this.#tasks.get(node.id)?.state === state);
    const { x, y } = this.#selected ?? this.matches[0] ?? inState("failed") ?? inState("running") ?? nodes[0];
    viewport.frameAround(x, y, viewport.fitScale >= READABLE_SCALE ? viewport.fitScale : CLOSE_SCALE);
  }

  #key(event) {
    if (!(event.key in DIRECTIONS) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const [right, down] = DIRECTIONS[event.key];
    if (event.shiftKey) return this.viewport.pan(right * PAN_STEP, down * PAN_STEP);
    const from = this.#selected;
    const nodes = [...this.nodes.values()];
    if (!from) return this.onSelect(nodes[0].id);
    const candidates = right ? from.neighbours : nodes.filter((node) => node.x === from.x);
    const distance = (node) => Math.hypot(node.x - from.x, node.y - from.y);
    const ahead = candidates.filter((node) => (node.x - from.x) * right + (node.y - from.y) * down > 0);
    if (ahead.length) this.onSelect(ahead.sort((a, b) => distance(a) - distance(b))[0].id);
  }
}

// Brings the server's picture of a graph to life: states, selection, matches and keys.

import { create, render } from "../lib/dom.js";
import { durationOf, secondsOf } from "../lib/time.js";
import { count, includes, number } from "../lib/words.js";
import { isAllowedFailure, stateName, worstOf } from "../parts/states.js";
import { labels } from "./graph-labels.js";
import { Viewport } from "./viewport.js";

const READABLE_SCALE = 0.6;
const CLOSE_SCALE = 0.85;
const CAPTION_CELL = 6.7;
const PAN_STEP = 120;
const GLYPHS = { success: "✓", failed: "✕", upstream_failed: "↑", skipped: "»", running: "▸", up_for_retry: "↻" };
const LABEL = "Graph. The arrow keys move between tasks, and Enter folds or opens a group.";
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function nodeOf(element) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) =>
    Number(element.querySelector("rect").getAttribute(name)),
  );
  const caption = element.querySelector(".caption");
  const box = { x: x + width / 2, y: y + height / 2, width, height };
  const { task: id, name = id, group, members } = element.dataset;
  // `folded` is the path of the group that it stands for.
  const about = { id, name, group, folded: members && id.slice(0, -1), members: members ? JSON.parse(members) : [id] };
  return { ...about, element, caption, kind: caption.textContent, links: [], neighbours: [], ...box };
}

/** A copy of a group's title keeps its place and its look. */
function foldSign(title) {
  const sign = Object.assign(title.cloneNode(), { textContent: "▾" });
  sign.setAttribute("dx", -9);
  return sign;
}

const amountOf = (task) => (task.width === null ? (secondsOf(task) ? durationOf(task) : "") : `×${number(task.width)}`);

function captionOf(node, task) {
  if (!task || task.state === "none") return [node.kind, task?.extra].filter(Boolean).join(" ");
  const state = `${GLYPHS[task.state] ?? "…"} ${stateName(task.state)}${isAllowedFailure(task) ? ", allowed" : ""}`;
  const extra = node.folded ? `· ${count(node.members.length, "task")}` : (task.extra ?? amountOf(task));
  return (state.length + extra.length + 1) * CAPTION_CELL < node.width - 16 ? `${state} ${extra}` : state;
}

export class GraphCanvas {
  onSelect = null;
  onFold = null;
  /** Gets a node's id at a tap or Enter, and says whether that has led somewhere. */
  onOpen = null;
  #selected;
  #find = "";
  #tasks = new Map();

  /** `startGroup` is the group that was just folded or opened. */
  constructor(markup, { startGroup, label = LABEL }) {
    this.startGroup = startGroup;
    this.labels = create("div.labels", { "aria-hidden": true });
    const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
    svg.querySelector("title").remove();
    this.element = create(
      "div.canvas",
      {
        tabindex: 0,
        role: "application",
        "aria-label": label,
        "data-key": "g",
        onclick: () => this.element.focus(),
        onkeydown: (event) => this.#key(event),
      },
      svg,
      this.labels,
    );
    this.nodes = new Map([...svg.querySelectorAll(".task")].map((element) => [element.dataset.task, nodeOf(element)]));
    for (const link of svg.querySelectorAll(".link")) {
      const ends = [this.nodes.get(link.dataset.source), this.nodes.get(link.dataset.target)];
      ends.forEach((node, side) => node.links.push(link) && node.neighbours.push(ends[1 - side]));
    }
    for (const title of svg.querySelectorAll(".group text")) title.before(foldSign(title));
    this.hasGroups = Boolean(svg.querySelector(".group, [data-members]"));
    this.hasItemLinks = Boolean(svg.querySelector(".link[data-per-item]"));
    this.viewport = new Viewport(this.element, svg, {
      onResize: () => this.#frame(),
      onShow: () => this.#label(),
      onTap: (target) => this.#tap(target),
    });
  }

  dispose() {
    this.viewport.observer.disconnect();
  }

  update({ tasks, selected, find }) {
    this.#tasks = tasks;
    for (const node of this.nodes.values()) {
      const task = this.#taskOf(node);
      const [state, caption] = [task?.state ?? "none", captionOf(node, task)];
      if (node.state !== state) node.element.dataset.state = node.state = state;
      if (node.shown !== caption) node.caption.textContent = node.shown = caption;
    }
    this.#select([...this.nodes.values()].find((node) => node.members.includes(selected)));
    this.#label();
    if (find === this.#find) return;
    this.#find = find;
    for (const node of this.nodes.values()) node.element.classList.toggle("unmatched", !this.#isMatch(node));
    this.#label();
    this.#reveal(this.matches[0]);
  }

  get matches() {
    return this.#find ? [...this.nodes.values()].filter((node) => this.#isMatch(node)) : [];
  }

  selectNextMatch() {
    const { matches } = this;
    const next = matches[(matches.indexOf(this.#selected) + 1) % matches.length];
    if (next) this.onSelect(next.members.find((id) => includes(id, this.#find)) ?? next.id);
  }

  #isMatch(node) {
    return (node.folded ? node.members : [node.name]).some((name) => includes(name, this.#find));
  }

  /** Of a folded group, the one that most needs attention. */
  #taskOf(node) {
    const tasks = node.members.map((id) => this.#tasks.get(id));
    const worst = worstOf(tasks.map((task) => task?.state));
    return tasks.find((task) => task?.state === worst);
  }

  #choose(node) {
    this.onSelect(node && (this.#taskOf(node)?.task_id ?? node.members[0]));
  }

  #tap(target) {
    const node = this.nodes.get(target.closest(".task")?.dataset.task);
    const group = node ? node.folded : target.closest(".group text")?.parentNode.dataset.group;
    if (group) this.onFold(group);
    else if (!(node && this.onOpen?.(node.id))) this.#choose(node);
  }

  #label() {
    const isSmall = this.viewport.scale < READABLE_SCALE;
    const urgency = (node) =>
      4 * (node === this.#selected) + 2 * (node.state === "failed") + (node.state === "running");
    const nodes = isSmall ? [...this.nodes.values()].filter((node) => this.#isMatch(node)) : [];
    nodes.sort((a, b) => urgency(b) - urgency(a));
    this.element.toggleAttribute("data-labelled", isSmall);
    render(this.labels, labels(nodes, this.viewport));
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
    const inState = (state) => nodes.find((node) => node.state === state);
    const isInStartGroup = (node) => `${node.folded ?? node.group}.`.startsWith(`${this.startGroup}.`);
    const start = this.startGroup && nodes.find(isInStartGroup);
    const { x, y } = start ?? this.#selected ?? this.matches[0] ?? inState("failed") ?? inState("running") ?? nodes[0];
    viewport.frameAround(x, y, viewport.fitScale >= READABLE_SCALE ? viewport.fitScale : CLOSE_SCALE);
  }

  #key(event) {
    const group = this.#selected?.folded ?? this.#selected?.group;
    if (event.key === "Enter" && group) return this.onFold(group);
    if (event.key === "Enter" && this.#selected) return this.onOpen?.(this.#selected.id);
    if (!(event.key in DIRECTIONS) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const [right, down] = DIRECTIONS[event.key];
    if (event.shiftKey) return this.viewport.pan(right * PAN_STEP, down * PAN_STEP);
    const from = this.#selected;
    const nodes = [...this.nodes.values()];
    if (!from) return this.#choose(nodes[0]);
    const candidates = right ? from.neighbours : nodes.filter((node) => node.x === from.x);
    const distance = (node) => Math.hypot(node.x - from.x, node.y - from.y);
    const ahead = candidates.filter((node) => (node.x - from.x) * right + (node.y - from.y) * down > 0);
    if (ahead.length) this.#choose(ahead.sort((a, b) => distance(a) - distance(b))[0]);
  }
}

// Reads one attempt's log into a scrolling element, and follows it while it grows.

import { request, taskApi } from "../lib/api.js";
import { create, render } from "../lib/dom.js";
import { longPoll, sleep } from "../lib/live.js";
import { change } from "../lib/screen.js";
import { LineBlocks, logLine } from "./log-lines.js";
import { Terminal } from "./terminal.js";

export const TAIL = -256 * 1024;
export const MAX_CHARACTERS = 32 << 20;
const LINE_COST = 16;
const WAIT_SECONDS = 20;
const REST_MS = 250;
const RETRY_MS = 2000;
const GESTURE_MS = 1000;

const has = (line, lowerCase) => !lowerCase || line.text.toLowerCase().includes(lowerCase);

export class LogReader {
  /** Of the first byte that is shown. Null until the first answer. */
  start = null;
  isComplete = false;
  isAtEnd = true;
  error = null;
  matches = 0;
  /** Where the log goes on, once this holds all that it may. */
  next = null;
  /** Whether more has been saved than has been read. */
  isBehind = true;
  #characters = 0;
  #seen = 0;
  #lines = [];
  #finishedMatches = 0;
  #terminal = new Terminal((line) => this.#add(line));
  #filter = "";
  #touchedAt = -Infinity;
  #abort = new AbortController();

  /** With `only`, the lines that lack that text are not even kept, so a log of any length can be searched. */
  constructor(place, attempt, start, only = "") {
    this.only = only.toLowerCase();
    this.path = (query) => taskApi(place, "/log", { attempt, ...query });
    this.body = create("div");
    this.last = create("div");
    const content = create("div.log-content", this.body, this.last);
    this.element = create(
      "div.log-text",
      { tabindex: 0, role: "region", "aria-label": "Log", onscroll: () => this.#scrolled() },
      content,
    );
    for (const input of ["wheel", "keydown", "pointerdown", "touchmove"])
      this.element.addEventListener(input, () => (this.#touchedAt = performance.now()), { passive: true });
    this.blocks = new LineBlocks(this.element);
    this.resizes = new ResizeObserver(() => this.isAtEnd && this.toEnd());
    this.resizes.observe(content);
    this.resizes.observe(this.element);
    this.#read(start);
  }

  get isEmpty() {
    return !this.#seen && !this.#terminal.unfinished;
  }

  dispose() {
    this.#abort.abort();
    this.resizes.disconnect();
    this.blocks.observer.disconnect();
  }

  toEnd() {
    this.element.scrollTop = this.element.scrollHeight;
    [this.top, this.height] = [this.element.scrollTop, this.element.scrollHeight];
    if (!this.isAtEnd) change(this, { isAtEnd: true });
  }

  setFilter(text) {
    if (text.toLowerCase() === this.#filter) return;
    this.#filter = text.toLowerCase();
    this.#finishedMatches = 0;
    this.blocks.observer.disconnect();
    this.body.replaceChildren();
    this.#show(0);
  }

  /** All that has been saved so far, in blobs, which the browser can keep outside the page's memory. */
  async whole() {
    const pieces = [];
    for (let log = { next: 0, has_more: true }; log.has_more; pieces.push(new Blob([log.text]))) {
      log = await request("GET", this.path({ start: log.next }));
    }
    return pieces;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    // When lines arrive, the end moves away and the browser may move the view. Only the user stops the following.
    const isUsers = scrollHeight === this.height || performance.now() - this.#touchedAt < GESTURE_MS;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < 8 || (this.isAtEnd && !(isUsers && scrollTop < this.top));
    [this.top, this.height] = [scrollTop, scrollHeight];
    if (isAtEnd !== this.isAtEnd) change(this, { isAtEnd });
  }

  async #read(start) {
    const { signal } = this.#abort;
    while (!this.isComplete && !signal.aborted) {
      try {
        const log = await longPoll(this.path({ start, wait: this.start === null ? null : WAIT_SECONDS }), signal);
        if (!log) continue;
        change(this, { start: this.start ?? log.start, isComplete: log.is_complete && !log.has_more, error: null });
        this.#append(log.text);
        start = log.next;
        change(this, { isBehind: log.has_more });
        if (this.#characters > MAX_CHARACTERS && !this.isComplete) return change(this, { next: start });
        if (!log.has_more) await sleep(REST_MS);
      } catch (error) {
        if (signal.aborted) return;
        change(this, { error });
        if (!error.isTransient) return;
        await sleep(RETRY_MS);
      }
    }
  }

  #append(text) {
    const from = this.#lines.length;
    this.#terminal.write(text, this.isComplete);
    this.#show(from);
  }

  #numbered({ text, runs }) {
    return { text, runs, number: this.start ? null : this.#seen + 1 };
  }

  #add(line) {
    if (has(line, this.only)) {
      // A slice would keep the whole answer in memory.
      this.#lines.push(this.#numbered(this.only ? structuredClone(line) : line));
      this.#characters += line.text.length + LINE_COST * (1 + (line.runs?.length ?? 0));
    }
    this.#seen++;
  }

  #show(from) {
    const wanted = this.#lines.slice(from).filter((line) => has(line, this.#filter));
    this.#finishedMatches += wanted.length;
    this.body.append(...this.blocks.make(wanted));
    const { unfinished } = this.#terminal;
    const showsLast = Boolean(unfinished) && has(unfinished, this.#filter);
    this.matches = this.#finishedMatches + showsLast;
    render(this.last, showsLast && logLine(this.#numbered(unfinished)));
  }
}

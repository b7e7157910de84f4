// The log of one attempt. A long one opens at its end, where the error is.

import { taskApi } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { prefer, preference } from "../lib/preferences.js";
import { linkWith, setQuery } from "../lib/route.js";
import { change, keep } from "../lib/screen.js";
import { count, sentence, size } from "../lib/words.js";
import { button, choices, iconButton, save, searchBox, select, spacer, toolbar } from "../parts/controls.js";
import { empty, loading, notice } from "../parts/notices.js";
import { attemptState, isFinished, mark, stateName } from "../parts/states.js";
import { toast, toastFailure } from "../parts/toasts.js";
import { LogReader } from "./log-reader.js";

const MAX_SIDE_BY_SIDE = 5;
const MAX_CHARACTERS = 32 << 20;

function attemptPicker(attempts, shown) {
  if (attempts.length === 1) return null;
  if (attempts.length > MAX_SIDE_BY_SIDE) {
    const options = attempts.map((each) => [each.number, `Attempt ${each.number} · ${stateName(attemptState(each))}`]);
    return select("Attempt", shown.number, options.reverse(), (attempt) => setQuery({ attempt }));
  }
  const choice = (each) => ({
    label: [mark(attemptState(each)), each.number],
    href: linkWith({ attempt: each.number }),
    isCurrent: each === shown,
  });
  return [h("span.muted", "Attempt"), choices("segments", "Attempts", attempts.map(choice))];
}

function status(reader, attempt, filter) {
  if (reader.start === null) return !reader.error && loading();
  if (reader.isEmpty)
    return empty(
      reader.isComplete ? "This attempt printed nothing" : attempt.started_at ? "Nothing printed yet" : "Starting…",
    );
  return filter && !reader.matches && empty("No line matches");
}

export function logTab(route, place, task) {
  const { attempts } = task;
  if (!attempts.length)
    return empty(
      "No log",
      isFinished(task.state) ? "This task ended without running any code." : "No code of this task has started.",
    );
  const attempt = attempts.find((each) => each.number === Number(route.query.attempt)) ?? attempts.at(-1);
  const name = taskApi(place, "/log", { attempt: attempt.number });
  const view = keep(`log view ${name}`, () => ({ isWhole: false, filter: "", restarts: 0 }));
  const reader = keep(
    `log ${name} ${view.isWhole} ${view.restarts}`,
    () => new LogReader(place, attempt.number, view.isWhole),
  );
  if (reader.characters > MAX_CHARACTERS) {
    change(view, { isWhole: false, restarts: view.restarts + 1 });
    toast("This log is too long to show whole. Download it for the rest.");
  }
  reader.setFilter(view.filter);
  const wraps = preference("wrap") !== "no";
  const download = () => reader.whole().then((pieces) => save(`${attempt.name}.log`, pieces), toastFailure);
  const onFilter = (filter) => change(view, { filter, isWhole: view.isWhole || reader.start !== 0 });
  return [
    toolbar(
      attemptPicker(attempts, attempt),
      searchBox("Filter lines", view.filter, onFilter, { "data-key": "f" }),
      view.filter && h("span.muted", { role: "status" }, count(reader.matches, "line")),
      spacer(),
      !reader.isComplete && !attempt.verdict && h("span.live", "Following"),
      iconButton("wrap", "Wrap long lines", () => prefer("wrap", wraps ? "no" : "yes"), { "aria-pressed": wraps }),
      iconButton("download", "Download the log", download),
    ),
    h(
      "div.banners",
      attempt !== attempts.at(-1) && attempt.message && notice("info", `Attempt ${attempt.number}: ${attempt.message}`),
      reader.error && notice("error", sentence(reader.error.message)),
    ),
    reader.start > 0 &&
      h(
        "div.log-earlier",
        `${size(reader.start)} come before this.`,
        button("Show the whole log", () => change(view, { isWhole: true })),
      ),
    h(
      "div.log",
      { "data-wraps": wraps },
      reader.element,
      status(reader, attempt, view.filter),
      !reader.isAtEnd &&
        h(
          "div.log-jump",
          button("To the end", () => reader.toEnd(), { glyph: "down" }),
        ),
    ),
  ];
}

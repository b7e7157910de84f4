// What a task ran, each of its attempts, and its spec.

import { h } from "../lib/dom.js";
import { indented } from "../lib/json.js";
import { linkWith } from "../lib/route.js";
import { duration, durationOf, secondsBetween, time } from "../lib/time.js";
import { code, copyButton } from "../parts/code.js";
import { facts, spacer, table } from "../parts/controls.js";
import { attemptState, mark } from "../parts/states.js";

function attemptRow(attempt) {
  const outcome = [attempt.reason, attempt.exit_code !== null && `exit ${attempt.exit_code}`]
    .filter(Boolean)
    .join(", ");
  return h(
    "tr",
    { key: attempt.number },
    h(
      "td.tight",
      h(
        "a.line",
        { href: linkWith({ tab: null, attempt: attempt.number }), "data-row": true },
        mark(attemptState(attempt)),
        attempt.number,
      ),
    ),
    h("td.prose", h("div", { title: attempt.message }, outcome), h("div.muted.small.mono", attempt.name)),
    h("td.tight", duration(secondsBetween(attempt.queued_at, attempt.started_at ?? attempt.ended_at))),
    h("td.tight", durationOf(attempt)),
  );
}

export function detailsTab(task) {
  const rendered = task.attempts.at(-1)?.rendered;
  const source = task.spec?.python?.source;
  const block = (title, text, language) =>
    text && [
      h("div.heading", h("h3", title), spacer(), copyButton(`Copy: ${title}`, text)),
      code(title, text, language),
    ];
  return h(
    "div.panel-body",
    facts([
      ["Ready", time(task.ready_at)],
      ["Started", time(task.started_at)],
      ["Ended", time(task.ended_at)],
      ["Reason", task.reason],
    ]),
    rendered?.trim() !== source?.trim() && block("Rendered command", rendered, task.spec?.bash ? "shell" : "json"),
    block("Python source", source, "python"),
    task.attempts.length > 0 && [
      h("h3", "Attempts"),
      table("Attempts", ["No.", "Outcome and pod", "Pod start", "Work"], task.attempts.toReversed().map(attemptRow)),
    ],
    block("Spec", task.spec && indented(task.spec), "json"),
  );
}

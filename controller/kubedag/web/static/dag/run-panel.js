// The selected run: how it went, what needs attention, and what can be done about it.

import { clearDialog } from "../dialogs/clear.js";
import { cancelDialog, markDialog } from "../dialogs/mark.js";
import { triggerDialog } from "../dialogs/trigger.js";
import { runApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { readable } from "../lib/json.js";
import { linkWithin, runRef } from "../lib/route.js";
import { memo } from "../lib/screen.js";
import { durationOf, time } from "../lib/time.js";
import { isHelper, number, sentence, spaced, taskName } from "../lib/words.js";
import { code } from "../parts/code.js";
import { button, facts, iconButton, spacer } from "../parts/controls.js";
import { notice, reasons, whenLoaded } from "../parts/notices.js";
import {
  glyph,
  inOrder,
  isAllowedFailure,
  isFinished,
  mark,
  meter,
  runBadge,
  shownState,
  stateName,
  STATES,
  tally,
} from "../parts/states.js";
import { runActions } from "./run-actions.js";
import { commitFacts, startedBy, triggeredRuns } from "./run-origins.js";

const MAX_LISTED = 50;

/** Links to tasks of a run. */
export function taskList(route, run, tasks) {
  const item = (task) =>
    h(
      "a.item",
      {
        key: `${task.task_id} ${task.map_index}`,
        href: linkWithin(route, { run: runRef(run), task: task.task_id, mapIndex: task.map_index }),
        "data-row": true,
      },
      mark(shownState(task)),
      h("span.strong.clip", { title: taskName(task) }, taskName(task)),
      isAllowedFailure(task) && h("span.tag", "allowed"),
      task.width !== null && h("span.tag", `× ${number(task.width)}`),
      h("span.muted.clip.note", { title: task.message }, task.message),
      h("span.muted", durationOf(task)),
    );
  return h(
    "div.card.list",
    tasks.slice(0, MAX_LISTED).map(item),
    tasks.length > MAX_LISTED && h("div.item.muted", `and ${number(tasks.length - MAX_LISTED)} more`),
  );
}

function body({ route, dag, rights, runSource }, run) {
  const place = { namespace: run.namespace, dag: run.dag, run: runRef(run) };
  const { tasks, helpers, counts } = memo("run tasks", [run], () => {
    const own = run.tasks.filter((task) => !isHelper(task));
    const byUrgency = (a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state);
    const failedFirst = (a, b) => (b.state === "failed") - (a.state === "failed");
    return {
      tasks: own.toSorted(own.length > MAX_LISTED ? byUrgency : failedFirst),
      helpers: run.tasks.filter(isHelper).sort(byUrgency),
      counts: tally(own.map((task) => task.state)),
    };
  });
  // While another run loads, the buttons must not act on the one that is still drawn.
  const unlessStale = (action) => () => runSource.isStale || action();
  const allowed = Boolean(rights.repair);
  const isActive = !isFinished(run.state);
  const triggered = triggeredRuns(run);
  const hasInterval = run.data_interval_start !== run.data_interval_end;
  return [
    h(
      "div.panel-head",
      h(
        "div.heading",
        h("h2", "Run ", time(run.logical_date)),
        runBadge(run),
        spacer(),
        isActive &&
          button(
            run.is_stopping ? "Force stop" : "Stop",
            unlessStale(() => cancelDialog(run)),
            { glyph: "stop", allowed },
          ),
        button(
          "Clear",
          unlessStale(() => clearDialog(dag, run)),
          { glyph: "redo", shortcut: "c", allowed },
        ),
        button(
          "Mark",
          unlessStale(() => markDialog(run)),
          { glyph: "flag", shortcut: "m", allowed },
        ),
        iconButton("play", "Trigger again with this conf", () => triggerDialog(place, run.conf), {
          allowed: Boolean(rights.trigger),
        }),
      ),
    ),
    h(
      "div.panel-body",
      { key: run.id },
      run.state === "failed" && run.message && notice("error", sentence(run.message)),
      (run.is_stopping || (run.state === "success" && run.message)) && notice("warning", sentence(run.message)),
      isActive && !counts.running && reasons(load(`${runApi(place)}/why`).data?.lines),
      facts([
        ["Started", time(run.started_at)],
        ["Duration", durationOf(run)],
        ["Type", spaced(run.run_type)],
        [
          "Version",
          [h("span.mono", run.version.slice(0, 8)), !run.is_latest_version && [" ", h("span.tag.loud", "outdated")]],
        ],
        ["Name", h("span.long", run.name)],
        ["Run id", h("span.long", run.run_id)],
        [
          "Data interval",
          hasInterval && h("span.long", time(run.data_interval_start), " to ", time(run.data_interval_end)),
        ],
        ...commitFacts(run),
      ]),
      startedBy(run),
      Object.keys(run.conf).length > 0 && [h("h3", "Conf"), code("Conf", readable(run.asWritten), "json")],
      h(
        "div.heading",
        h("h3", "Tasks"),
        spacer(),
        h(
          "div.legend",
          inOrder(counts).map(([state, amount]) => h("span", glyph(state), `${number(amount)} ${stateName(state)}`)),
        ),
      ),
      meter(counts),
      taskList(route, run, tasks),
      helpers.length > 0 && [h("h3", "Hooks and preparation"), taskList(route, run, helpers)],
      triggered && [h("h3", "Triggered runs"), triggered.view],
      runActions(run),
    ),
  ];
}

export function runPanel(context) {
  return h(
    "aside.panel",
    { key: "run", "aria-label": "Run", tabindex: -1 },
    whenLoaded(context.runSource, (run) => body(context, run)),
  );
}

// The selected task, instance or hook.

import { triggeredRuns } from "../dag/run-origins.js";
import { taskList } from "../dag/run-panel.js";
import { focusView } from "../dag/view-parts.js";
import { clearDialog } from "../dialogs/clear.js";
import { markDialog } from "../dialogs/mark.js";
import { loadWaiting, signalDialog } from "../dialogs/signal.js";
import { dagApi, taskApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { go, linkWith, linkWithin, runRef, setQuery } from "../lib/route.js";
import { durationOf, time } from "../lib/time.js";
import { count, isHelper, number, sentence, taskName } from "../lib/words.js";
import { button, choices, iconButton, spacer } from "../parts/controls.js";
import { notice, reasons, whenLoaded } from "../parts/notices.js";
import { badge, isAllowedFailure, isFinished, shownState } from "../parts/states.js";
import { detailsTab } from "./details.js";
import { filesTab } from "./files.js";
import { instanceQuery, instancesTab } from "./instances.js";
import { logTab } from "./log.js";
import { xcomsTab } from "./xcoms.js";

function explanation(task) {
  if (!isFinished(task.state)) return task.state !== "running" && reasons(task.why);
  if (task.cause === "rule" || isAllowedFailure(task)) return reasons(task.why);
  const message = task.message || task.cache_note;
  return message && notice(task.message && task.state === "failed" ? "error" : "info", sentence(message));
}

function tabsOf({ route, run }, place, task) {
  const isAbout = (each) =>
    each.task_id.startsWith(`${place.task}:`) && (task.map_index < 0 || each.map_index === task.map_index);
  const hooks = run?.id === task.run.id ? run.tasks.filter(isAbout) : [];
  const triggered = run?.id === task.run.id && triggeredRuns(run, task);
  return [
    task.width === null
      ? { name: "log", label: "Log", view: () => logTab(route, place, task) }
      : {
          name: "instances",
          label: ["Instances", h("span.count", number(task.width))],
          view: () => instancesTab(route, task),
        },
    { name: "xcoms", label: "XComs", view: () => xcomsTab(place) },
    task.spec?.outputs && { name: "files", label: "Files", view: () => filesTab(route, place) },
    { name: "details", label: "Details", view: () => detailsTab(route, task) },
    triggered && {
      name: "runs",
      label: ["Triggered runs", h("span.count", number(triggered.total))],
      view: () => h("div.panel-body", triggered.view),
    },
    hooks.length > 0 && {
      name: "hooks",
      label: ["Hooks", h("span.count", hooks.length)],
      view: () => h("div.panel-body", taskList(route, run, hooks)),
    },
  ].filter(Boolean);
}

function answerButton({ namespace }, task) {
  const query = { run: task.run.id, task: task.task_id, map_index: task.map_index };
  const { data } = loadWaiting(namespace, query);
  const waiting = data?.tasks[0];
  const answer = () => signalDialog(namespace, waiting);
  return waiting && button("Answer", answer, { "data-look": "primary", allowed: waiting.may_answer });
}

function head({ route, dag, rights }, task) {
  const allowed = Boolean(rights.repair);
  const link = (selection) => linkWithin(route, { run: route.run, ...selection });
  const isInstance = task?.map_index >= 0 && !isHelper(task);

  function close() {
    focusView();
    go(link({}));
  }

  return [
    h(
      "div.heading",
      h(
        "h2",
        isInstance
          ? [h("a", { href: link({ task: route.task }) }, route.task), ` [${route.mapIndex}]`]
          : task
            ? taskName(task)
            : route.task,
      ),
      task && badge(shownState(task)),
      spacer(),
      task?.state === "deferred" && answerButton(route, task),
      task &&
        !isHelper(task) && [
          button("Clear", () => clearDialog(dag, task.run, task), { glyph: "redo", shortcut: "c", allowed }),
          button("Mark", () => markDialog(task.run, task), { glyph: "flag", shortcut: "m", allowed }),
        ],
      iconButton("widen", "Widen the panel", () => setQuery({ wide: route.query.wide ? null : 1 }), {
        shortcut: "w",
        "aria-pressed": Boolean(route.query.wide),
      }),
      iconButton("close", "Close the task", close, { shortcut: "Escape" }),
    ),
    task &&
      h(
        "div.about",
        h("a", { href: linkWithin(route, { run: route.run }, { view: null }) }, "Run ", time(task.run.logical_date)),
        task.item !== null && h("div.mono.clip", { title: task.item }, `Item ${task.item}`),
        task.started_at && h("span", `${task.ended_at ? "Took" : "So far"} ${durationOf(task)}`),
        task.attempt > 1 && h("span", count(task.attempt, "attempt")),
        task.run.version !== dag.version &&
          h("span.tag.loud", { title: "The Dag has changed since this run began" }, "outdated version"),
      ),
  ];
}

export function taskPanel(context) {
  const { route } = context;
  const source = load(taskApi(route, "", instanceQuery(route)), { slot: `task ${taskApi(route)}` });
  const task = source.data;
  // The address may say `latest`, which moves on. Logs and actions are for the run that is shown.
  const place = task && { ...route, run: runRef(task.run) };

  function body() {
    const tabs = tabsOf(context, place, task);
    const current = tabs.find((tab) => tab.name === route.query.tab) ?? tabs[0];
    const choice = (tab, index) => ({
      label: tab.label,
      href: linkWith({ tab: index ? tab.name : null }),
      isCurrent: tab === current,
    });
    return [
      choices("tabs", "About the task", tabs.map(choice)),
      h("div.tab", { key: `${taskApi(place)} ${current.name}` }, current.view()),
    ];
  }

  return h(
    "aside.panel",
    { key: `task of ${dagApi(route)}`, "aria-label": "Task", tabindex: -1 },
    h("div.panel-head", head(context, task), task && explanation(task)),
    whenLoaded(source, body),
  );
}

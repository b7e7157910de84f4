// Where a run came from, and the runs that it triggered.

import { runApi, withQuery } from "../lib/api.js";
import { load, refresh } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { linkTo, runRef } from "../lib/route.js";
import { change, keep } from "../lib/screen.js";
import { time } from "../lib/time.js";
import { number, taskName } from "../lib/words.js";
import { pager } from "../parts/controls.js";
import { isFinished, mark } from "../parts/states.js";

const PAGE = 20;
const LOOK_AGAIN_MS = 3000;

/** A Dag's page is told only of its own changes, and these runs are other Dags'. */
function lookAgainUntilEnded(other) {
  if (!other.state || isFinished(other.state)) return;
  keep("related runs", () => {
    const timer = setInterval(() => document.hidden || refresh(), LOOK_AGAIN_MS);
    return { dispose: () => clearInterval(timer) };
  });
}

const placeOf = (namespace, run) => ({ namespace, dag: run.dag, run: runRef(run) });

function runLink(namespace, other) {
  if (!other.state) return [h("span", other.name), h("span.muted", `of ${other.dag}, no longer in the history`)];
  lookAgainUntilEnded(other);
  const href = linkTo(placeOf(namespace, other));
  const link = h("a", { href, title: other.name }, other.dag, ", run ", time(other.logical_date));
  return h("span.run", mark(other.state), link);
}

/** `owner` is the run that has the task. */
function taskLink(namespace, owner, { task_id: task, map_index: mapIndex }) {
  if (!task) return null;
  const name = taskName({ role: "task", task_id: task, map_index: mapIndex });
  const href = linkTo({ ...placeOf(namespace, owner), task, mapIndex });
  return h("span.muted", "by task ", owner.state ? h("a", { href }, name) : name);
}

const list = (label, items) => h("ul.card.related", { "aria-label": label }, items);

export function commitFacts(run) {
  const shown = (commit) =>
    commit && h("span.long", h("span.mono", commit.id), commit.repository && h("div.muted.small", commit.repository));
  return [
    ["Commit of the Dag", shown(run.dag_commit)],
    ["Commit of the code", shown(run.code_commit)],
  ];
}

export function startedBy({ namespace, parent, assets }) {
  const source = (run) => run && [runLink(namespace, run), taskLink(namespace, run, run)];
  const update = ({ asset, at, run }) => h("li", h("span.tag", asset), h("span.muted", time(at)), source(run));
  const earlier = assets && assets.total - assets.updates.length;
  const unlisted = assets?.names.filter((name) => !assets.updates.some(({ asset }) => asset === name));
  return (
    (parent || assets) && [
      h("h3", "Started by"),
      list("Started by", [
        parent && h("li", source(parent)),
        assets?.updates.map(update),
        unlisted?.map((name) =>
          h("li", h("span.tag", name), !earlier && h("span.muted", "Its update is no longer in the history")),
        ),
        earlier > 0 && h("li.muted", `and ${number(earlier)} earlier`),
      ]),
    ]
  );
}

/** Null if the run has triggered none, or its `task` has not. */
export function triggeredRuns(run, task) {
  if (!run.children.total) return null;
  const query = { task: task?.task_id, map_index: task?.map_index >= 0 ? task.map_index : null, limit: PAGE };
  const path = withQuery(`${runApi(placeOf(run.namespace, run))}/children`, query);
  const page = keep(`page of ${path}`, () => ({ offset: 0 }));
  const { offset } = page;
  const { runs, total } = task || offset ? (load(`${path}&offset=${offset}`, { slot: path }).data ?? {}) : run.children;
  if (!total) return null;
  const turn = (to) => to >= 0 && to < total && (() => change(page, { offset: to }));
  const item = (child) =>
    h("li", { key: child.id }, runLink(run.namespace, child), taskLink(run.namespace, run, child));
  const summary = `${number(offset + 1)} to ${number(Math.min(offset + PAGE, total))} of ${number(total)}`;
  return {
    total,
    view: [
      list("Triggered runs", runs.map(item)),
      total > PAGE && pager(summary, turn(offset - PAGE), turn(offset + PAGE)),
    ],
  };
}

// What a clear or a mark would do, and why it may be refused.

import { h } from "../lib/dom.js";
import { count, number, sentence } from "../lib/words.js";
import { checkbox } from "./dialog.js";
import { loading, notice } from "./notices.js";

const MAX_TASKS = 60;
const MAX_INDEXES = 5;
const OVERRIDES = {
  UpstreamNotEnded: "do not wait for its upstream",
  WorkspaceGone: "run without the workspace's files",
  TeardownPending: "do not wait for the teardown",
};

function chip({ task_id, indexes, instances, is_exact }) {
  if (indexes && indexes.length <= MAX_INDEXES) return `${task_id} [${indexes.join(", ")}]`;
  if (instances === null) return is_exact ? task_id : `${task_id} × its items`;
  return `${task_id} × ${is_exact ? "" : "about "}${number(instances)}`;
}

export const chips = (planned) =>
  h(
    "div.chips",
    planned.slice(0, MAX_TASKS).map((each) => h("code", chip(each))),
    planned.length > MAX_TASKS && `and ${number(planned.length - MAX_TASKS)} more`,
  );

/** Such as "3 tasks (12 instances)", where a task with no forEach is one instance. */
export function extent(planned) {
  const tasks = count(planned.length, "task");
  if (planned.every((each) => each.instances === null && each.is_exact)) return tasks;
  const instances = planned.reduce((sum, each) => sum + (each.instances ?? 1), 0);
  return `${tasks} (${planned.every((each) => each.is_exact) ? "" : "about "}${count(instances, "instance")})`;
}

/** The answer to a dry run, or its refusal with the box that sets `form.force`. */
export function preview(source, form, view) {
  const { data, error, isStale } = source;
  form.override = OVERRIDES[error?.reason] ?? (form.force || isStale ? form.override : null);
  return [
    error && notice("error", sentence(error.message)),
    form.override && checkbox(form, "force", `Force: ${form.override}`),
    !error && (data ? h("div.preview", { "aria-busy": isStale, "aria-live": "polite" }, view(data)) : loading()),
  ];
}

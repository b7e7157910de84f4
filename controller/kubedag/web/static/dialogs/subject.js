// What a repair applies to: the selected task or instance, or the same part of its whole group.

import { taskName } from "../lib/words.js";
import { radios } from "../parts/dialog.js";

/** `form.scope` is "task" or "group". */
export const subjectId = (form, task) => (form.scope === "group" ? task.for_each_group : task.task_id);
export const subjectName = (form, task) => taskName({ ...task, task_id: subjectId(form, task) });

export function scopeChoice(form, task) {
  if (!task?.for_each_group) return null;
  const whose = task.map_index < 0 ? "" : ", for this item";
  return radios(form, "scope", task.map_index < 0 ? "Applies to" : `Item ${task.map_index}: ${task.item ?? ""}`, [
    ["task", "This task"],
    ["group", `The whole group ${task.for_each_group}${whose}`],
  ]);
}

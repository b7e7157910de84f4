// Pools, and how full they are.

import { namespaceApi } from "../lib/api.js";
import { act, load, rightsIn } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { linkTo } from "../lib/route.js";
import { count, number, taskName } from "../lib/words.js";
import { button, iconButton, table, unseen } from "../parts/controls.js";
import { confirm, field, openDialog } from "../parts/dialog.js";
import { chosenNamespace, namespaceHeading } from "../parts/namespaces.js";
import { empty, whenLoaded } from "../parts/notices.js";
import { meter } from "../parts/states.js";
import { toast } from "../parts/toasts.js";

const REFRESH_MS = 1500;

function poolDialog(api, pool) {
  const form = { name: pool?.name ?? "", slots: String(pool?.slots ?? 4), description: pool?.description ?? "" };
  openDialog(() => ({
    title: pool ? `Edit ${pool.name}` : "Add a Pool",
    body: [
      !pool && field(form, "name", "Name", { required: true }),
      field(form, "slots", "Slots", {
        type: "number",
        min: 0,
        required: true,
        hint: "How many of its tasks may run at once.",
      }),
      field(form, "description", "Description"),
    ],
    action: "Save",
    async submit() {
      const name = form.name.trim();
      await act("PUT", `${api}/${encodeURIComponent(name)}`, {
        slots: Number(form.slots),
        description: form.description === (pool?.description ?? "") ? undefined : form.description,
        is_new: !pool,
      });
      toast(`Saved ${name}`);
    },
  }));
}

function waiting(namespace, { waiting: total, waiting_tasks: tasks }) {
  if (!tasks.length) return number(total);
  const item = (task) => {
    const href = linkTo({ ...task, namespace, task: task.task_id, mapIndex: task.map_index });
    return h("li", { key: href }, h("a", { href }, `${task.dag} › ${taskName(task)}`));
  };
  const rest = total - tasks.length;
  return h(
    "details.waiting",
    h("summary", count(total, "task")),
    h("ul", tasks.map(item), rest > 0 && h("li.muted", `and ${number(rest)} more`)),
  );
}

function row(namespace, api, pool, allowed) {
  const remove = () =>
    confirm(`Delete ${pool.name}?`, "Tasks that name this Pool will wait until it exists again.", "Delete", () =>
      act("DELETE", `${api}/${encodeURIComponent(pool.name)}`),
    );
  const use = meter(
    { running: pool.used, none: Math.max(0, pool.slots - pool.used) },
    { running: "in use", none: "free" },
  );
  return h(
    "tr",
    { key: pool.name },
    h("td.key.mono", pool.name),
    h("td.tight", { "data-label": "In use" }, h("div.progress", use, `${number(pool.used)} of ${number(pool.slots)}`)),
    h("td.prose", { "data-label": "Waiting" }, waiting(namespace, pool)),
    h("td.muted.prose", pool.description),
    h(
      "td.tight",
      iconButton("edit", `Edit ${pool.name}`, () => poolDialog(api, pool), { allowed, "data-row": true }),
      iconButton("trash", `Delete ${pool.name}`, remove, { allowed }),
    ),
  );
}

export function poolsPage(route, session) {
  const namespace = chosenNamespace(route, session);
  const api = `${namespaceApi(namespace)}/pools`;
  // Nothing announces that a slot was taken or freed: that would wake every list for every task.
  const source = load(api, { everyMs: REFRESH_MS });
  const allowed = Boolean(rightsIn(namespace).pools);
  const add = () => poolDialog(api);
  const headings = ["Name", "Slots in use", "Waiting", "Description", unseen("Actions")];
  return h(
    "div.page",
    namespaceHeading("Pools", namespace, session, source.data && button("Add Pool", add, { glyph: "plus", allowed })),
    whenLoaded(source, ({ pools }) =>
      pools.length
        ? table(
            "Pools",
            headings,
            pools.map((pool) => row(namespace, api, pool, allowed)),
          )
        : h(
            "div.card",
            empty(`No Pools in ${namespace}`, "A Pool limits how many of the tasks that name it run at once."),
          ),
    ),
  );
}

// The progress of a Dag's unfinished backfills.

import { namespaceApi, withQuery } from "../lib/api.js";
import { act, load, rightsIn } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/words.js";
import { button, spacer } from "../parts/controls.js";
import { confirm } from "../parts/dialog.js";
import { notice } from "../parts/notices.js";

export function backfills(dag) {
  if (!dag.schedule) return null;
  const api = `${namespaceApi(dag.namespace)}/backfills`;
  const allowed = Boolean(rightsIn(dag.namespace).backfill);

  function banner(backfill) {
    const progress = ["active", "succeeded", "failed", "kept"]
      .map((name) => `${number(backfill[name])} ${name}`)
      .join(", ");
    const stop = () =>
      confirm(`Stop ${backfill.name}?`, "The Backfill is deleted, and starts no more runs.", "Stop the backfill", () =>
        act("DELETE", `${api}/${encodeURIComponent(backfill.name)}`),
      );
    const line = h(
      "div.line",
      h("b", `Backfill ${backfill.name}`),
      backfill.problem ?? progress,
      spacer(),
      button("Stop", stop, { allowed }),
    );
    return notice(backfill.problem ? "warning" : "info", line);
  }

  return load(withQuery(api, { dag: dag.name }))
    .data?.backfills.filter((each) => !each.is_finished)
    .map(banner);
}

// Running a Dag for past dates, with the plan shown first.

import { dagApi } from "../lib/api.js";
import { act, load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { parseConf } from "../lib/json.js";
import { time } from "../lib/time.js";
import { count, number, sentence } from "../lib/words.js";
import { placeOf } from "../parts/dag-parts.js";
import { checkbox, dateRange, field, hasDateRange, openDialog, radios } from "../parts/dialog.js";
import { loading, notice } from "../parts/notices.js";
import { tally } from "../parts/states.js";
import { toast } from "../parts/toasts.js";

const MAX_SHOWN = 100;
const REDO = [
  ["none", "Keep them"],
  ["failed", "Redo the failed"],
  ["all", "Redo all"],
];

function preview(source) {
  if (source.error) return notice("error", sentence(source.error.message));
  if (!source.data) return loading();
  const { runs, is_truncated } = source.data;
  const { create = 0, redo = 0, keep = 0 } = tally(runs.map((run) => run.action));
  const summary = `${count(create, "new run")}, ${number(redo)} redone, ${number(keep)} kept${is_truncated ? ", and more after these" : ""}`;
  const item = (run) => h("li.line", time(run.logical_date), h("span.tag", run.action));
  return h(
    "div.preview",
    { "aria-busy": source.isStale, "aria-live": "polite" },
    h("strong", runs.length ? summary : "The schedule has no run in this range"),
    h(
      "ul",
      runs.slice(0, MAX_SHOWN).map(item),
      runs.length > MAX_SHOWN && h("li", `and ${number(runs.length - MAX_SHOWN)} more`),
    ),
  );
}

export function backfillDialog(dag) {
  const form = { start: "", end: "", redo: "none", reverse: false, atOnce: "10", conf: "" };
  const api = `${dagApi(placeOf(dag))}/backfills`;
  openDialog(() => {
    const range = { start_date: form.start, end_date: form.end, redo: form.redo, reverse: form.reverse };
    const source = hasDateRange(form) && load(api, { slot: "backfill", body: { ...range, dry_run: true } });
    return {
      title: `Backfill ${dag.dag_id}`,
      body: [
        dateRange(form, dag.timezone),
        radios(form, "redo", "Runs that exist", REDO),
        h(
          "div.pair",
          field(form, "atOnce", "Runs at once", { type: "number", min: 1, required: true }),
          field(form, "conf", "Conf", { placeholder: "{}" }),
        ),
        checkbox(form, "reverse", "Latest first"),
        source && preview(source),
      ],
      action: "Start backfill",
      isReady: Boolean(source && !source.isStale && source.data?.runs.length),
      async submit() {
        const { name } = await act("POST", api, {
          ...range,
          max_active_runs: Number(form.atOnce),
          conf: parseConf(form.conf),
        });
        toast(`Started ${name}`);
      },
    };
  });
}

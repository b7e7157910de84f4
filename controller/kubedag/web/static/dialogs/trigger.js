// Starting a run by hand.

import { dagApi } from "../lib/api.js";
import { act, load } from "../lib/data.js";
import { exactIn, indented, parseConf } from "../lib/json.js";
import { currentRoute, go, linkWithin, runRef } from "../lib/route.js";
import { afterDraw } from "../lib/screen.js";
import { runTitle } from "../parts/dag-parts.js";
import { checkbox, field, openDialog } from "../parts/dialog.js";
import { whenLoaded } from "../parts/notices.js";
import { toast } from "../parts/toasts.js";
import { paramFields } from "./params-form.js";

export const NO_CACHE_HINT = "Tasks that have a cached result run all the same, and replace it.";

export const loadDag = (place) => load(dagApi(place), { parse: exactIn("params") });

/** The conf starts as the Dag's params, overlaid with `conf` if the run is to be like an earlier one. */
export function triggerDialog(place, conf = {}) {
  const form = { conf: null, date: "", noCache: false };

  function fields(dag) {
    if (form.conf === null) {
      const [params, rest] = paramFields(dag.params_schema, { ...dag.params, ...conf });
      Object.assign(form, { params, conf: indented(rest) });
      afterDraw(() => queueMicrotask(() => document.querySelector("dialog :is(input, select, textarea)").focus()));
    }
    const rows = Math.min(14, Math.max(form.params.length ? 2 : 4, form.conf.split("\n").length));
    const hint = `JSON. It overrides the Dag's ${form.params.length ? "other " : ""}params. Ctrl+Enter triggers.`;
    return [
      form.params.map((param) => param.view()),
      field(form, "conf", "Conf", { rows, hint }),
      field(form, "date", "Logical date", {
        type: "datetime-local",
        hint: `In ${dag.timezone}. Left empty, it is now.`,
      }),
      dag.tasks.some((task) => task.has_cache) && checkbox(form, "noCache", "Without the cache", NO_CACHE_HINT),
    ];
  }

  async function submit() {
    const date = form.date ? `${form.date}:00` : null;
    const typed = Object.fromEntries(form.params.map((param) => [param.name, param.read()]));
    const rest = parseConf(form.conf);
    const twice = form.params.find((param) => Object.hasOwn(rest, param.name));
    if (twice) throw new Error(`The conf has ${twice.name}, which has a field of its own. Give it there.`);
    const body = { conf: { ...typed, ...rest }, logical_date: date, no_cache: form.noCache };
    const run = await act("POST", `${dagApi(place)}/runs`, body);
    toast(`Started ${runTitle(run)}`);
    go(linkWithin({ ...place, query: currentRoute().query }, { run: runRef(run) }, { before: null }));
  }

  openDialog(() => {
    const source = loadDag(place);
    const title = `Trigger ${source.data?.dag_id ?? place.dag}`;
    return { title, body: whenLoaded(source, fields), action: "Trigger", isReady: Boolean(source.data), submit };
  });
}

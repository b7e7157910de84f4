// One Dag: its heading, one of its views, and beside that the selected run or task.

import { assetDialog } from "../dialogs/asset.js";
import { backfillDialog } from "../dialogs/backfill.js";
import { clearDialog } from "../dialogs/clear.js";
import { loadDag, triggerDialog } from "../dialogs/trigger.js";
import { dagApi, namespaceApi, runApi, withQuery } from "../lib/api.js";
import { load, rightsIn } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { exactIn } from "../lib/json.js";
import { linkWithin, runRef } from "../lib/route.js";
import { setTitle } from "../lib/screen.js";
import { fromNow, useDagZone } from "../lib/time.js";
import { sentence } from "../lib/words.js";
import { button, choices, spacer } from "../parts/controls.js";
import { pauseSwitch, placeOf, schedule, tags } from "../parts/dag-parts.js";
import { icon } from "../parts/icons.js";
import { empty, loadProblems, notice, reasons, whenLoaded } from "../parts/notices.js";
import { runTable } from "../parts/run-table.js";
import { taskPanel } from "../task/panel.js";
import { backfills } from "./backfills.js";
import { dependenciesView } from "./dependencies.js";
import { durationsView } from "./durations.js";
import { ganttView } from "./gantt.js";
import { graphView } from "./graph.js";
import { gridView } from "./grid.js";
import { runPanel } from "./run-panel.js";
import { sourceView } from "./source.js";

const runsView = ({ route }) => h("div.page", runTable(dagApi(route), route));
const VIEWS = {
  grid: gridView,
  graph: graphView,
  gantt: ganttView,
  runs: runsView,
  durations: durationsView,
  source: sourceView,
  dependencies: dependenciesView,
};
const VIEWS_WITH_TASKS = ["grid", "graph", "gantt", "durations"];

function heading(dag, rights) {
  const mayTrigger = Boolean(rights.trigger);
  return h(
    "div.dag-heading",
    h(
      "div.heading",
      pauseSwitch(dag),
      h(
        "h1",
        h("a.muted", { href: withQuery("/", { namespace: dag.namespace }) }, dag.namespace),
        h("span.muted", " / "),
        dag.dag_id,
      ),
      dag.is_paused && h("span.tag.loud", "paused"),
      tags(dag),
      spacer(),
      rights.trigger === false && !rights.repair && h("span.tag", "read-only"),
      dag.is_present && [
        button("Clear runs", () => clearDialog(dag), { glyph: "redo", allowed: Boolean(rights.repair) }),
        dag.schedule &&
          dag.schedule !== "@once" &&
          button("Backfill", () => backfillDialog(dag), {
            glyph: "history",
            shortcut: "b",
            allowed: Boolean(rights.backfill),
          }),
        dag.assets.length > 0 && button("Update asset", () => assetDialog(dag), { allowed: Boolean(rights.assets) }),
        button("Trigger", () => triggerDialog(placeOf(dag)), {
          glyph: "play",
          shortcut: "t",
          allowed: mayTrigger,
          "data-look": "primary",
        }),
      ],
    ),
    h(
      "div.about",
      h("span", icon("clock"), schedule(dag)),
      dag.next_run_at && !dag.is_paused && h("span", "Next run", fromNow(dag.next_run_at)),
      dag.owner && h("span", icon("person"), dag.owner),
      dag.description && h("div.clip", { title: dag.description }, dag.description),
    ),
  );
}

function banners(dag, session) {
  const files = session.mode === "dev" && load(`${namespaceApi(dag.namespace)}/dags?limit=1`).data;
  return h(
    "div.banners",
    loadProblems(files?.problems?.filter((problem) => !problem.is_warning)),
    dag.problem && notice("error", sentence(dag.problem)),
    !dag.is_present && notice("warning", "This Dag has been deleted. Its history is kept."),
    backfills(dag),
  );
}

function panel(context, view) {
  const { route, place } = context;
  if (route.task && VIEWS_WITH_TASKS.includes(view)) return taskPanel(context);
  if (view !== "grid") return null;
  if (place.run) return runPanel(context);
  return h("aside.panel", h("div.panel-body", empty("No runs yet"), reasons(load(`${dagApi(route)}/why`).data?.lines)));
}

function content(route, session, dag) {
  useDagZone(dag.timezone);
  setTitle(route.task && `${route.task}${route.mapIndex >= 0 ? ` [${route.mapIndex}]` : ""}`, dag.dag_id);
  const view = Object.hasOwn(VIEWS, route.query.view) ? route.query.view : "grid";
  const [latest] = dag.recent_runs;
  // With no run in the address, the page follows the latest.
  const place = { ...placeOf(dag), run: route.run ?? (latest && runRef(latest)) };
  const runSource = place.run && load(runApi(place), { slot: `run of ${dagApi(place)}`, parse: exactIn("conf") });
  const context = { route, dag, place, runSource, run: runSource?.data, rights: rightsIn(dag.namespace) };
  const tab = (name, index) => ({
    label: sentence(name),
    href: linkWithin(route, route, { view: name === "grid" ? null : name }),
    isCurrent: name === view,
    shortcut: String(index + 1),
  });
  return h(
    "div.dag-page",
    heading(dag, context.rights),
    choices("tabs", "Views", Object.keys(VIEWS).map(tab)),
    banners(dag, session),
    h(
      "div.split",
      { "data-view": view, "data-wide": Boolean(route.task && route.query.wide) },
      h("section.view", { key: view, "aria-label": sentence(view) }, VIEWS[view](context)),
      panel(context, view),
    ),
  );
}

export const dagPage = (route, session) => whenLoaded(loadDag(route), (dag) => content(route, session, dag));

// The graph view: the shape of a run's version, with that run's states.

import { dagApi, withQuery } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { go, linkWithin, runRef, setQuery } from "../lib/route.js";
import { afterDraw, keep, memo } from "../lib/screen.js";
import { button, spacer, toolbar } from "../parts/controls.js";
import { whenLoaded } from "../parts/notices.js";
import { GraphCanvas } from "./graph-canvas.js";
import { findInGraph, graphFrame } from "./graph-frame.js";
import { runPicker } from "./view-parts.js";

const ALL = "*";

function picture(context, run) {
  const { route, dag } = context;
  const version = `${dagApi(route)} ${run?.version ?? dag.version}`;
  // Runs of one version share a picture, so the first run's address serves them all.
  const view = memo("graph", [version], () => ({ run: run && `~${run.id}` }));
  const { fold } = route.query;
  const path = withQuery(`${dagApi(route)}/graph`, { run: view.run, fold });
  const source = load(path, { slot: `graph ${version}`, once: true, parse: String });
  if (!source.isStale) view.path = path;

  function setFold(groups, toggled) {
    view.toggled = toggled;
    setQuery({ fold: groups });
  }

  function newCanvas(markup) {
    const canvas = new GraphCanvas(markup, { startGroup: view.toggled });
    if (view.toggled) afterDraw(() => canvas.element.focus({ preventScroll: true }));
    return canvas;
  }

  return whenLoaded(source, (markup) => {
    const canvas = keep(`canvas ${version} ${view.path}`, () => newCanvas(markup));
    canvas.onFold = (group) =>
      setFold(fold.includes(group) ? fold.filter((each) => each !== group) : [...fold, group], group);
    const tasks = memo("graph tasks", [run], () => new Map(run?.tasks.map((task) => [task.task_id, task])));
    const find = route.query.find ?? "";
    canvas.onSelect = (task) =>
      run && go(linkWithin(route, { run: task ? runRef(run) : route.run, task }), { replace: Boolean(route.task) });
    canvas.update({ tasks, selected: route.task, find });
    return [
      toolbar(
        findInGraph(route, canvas),
        canvas.hasGroups && button(fold.length ? "Open all" : "Fold groups", () => setFold(fold.length ? [] : [ALL])),
        spacer(),
        runPicker(context),
      ),
      graphFrame(
        canvas,
        canvas.hasItemLinks && [
          h("span", h("i", { "data-dashed": true }), "from item to item"),
          h("span", h("i"), "joins all items"),
        ],
      ),
    ];
  });
}

export function graphView(context) {
  return context.runSource ? whenLoaded(context.runSource, (run) => picture(context, run)) : picture(context);
}

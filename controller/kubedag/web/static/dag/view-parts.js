// Controls that several views of a Dag share.

import { dagApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { go, linkWithin, runRef, setQuery } from "../lib/route.js";
import { dayAndTime } from "../lib/time.js";
import { spaced } from "../lib/words.js";
import { searchBox, select } from "../parts/controls.js";
import { runBadge } from "../parts/states.js";

const RUN_COUNTS = [10, 25, 50, 100];

export const findBox = (route, props, label = "Find a task") =>
  searchBox(label, route.query.find, (find) => setQuery({ find }), props);
export const focusView = () => document.querySelector(".view :is(.grid, .canvas, [data-selected] .name)")?.focus();
export const runCount = (route) => RUN_COUNTS.find((each) => each === Number(route.query.runs)) ?? 25;

export function runCountPicker(route) {
  return select(
    "How many runs",
    runCount(route),
    RUN_COUNTS.map((each) => [each, `${each} runs`]),
    (runs) => setQuery({ runs }),
  );
}

export function runPicker({ route, run }) {
  if (!run) return null;
  const recent = load(`${dagApi(route)}/runs?limit=50`).data?.runs ?? [];
  const runs = recent.some((each) => each.id === run.id) ? recent : [...recent, run];
  const options = runs.map((each) => [
    runRef(each),
    `${dayAndTime(each.logical_date)} · ${spaced(each.run_type)} · ${each.state}`,
  ]);
  return [
    select("Run", runRef(run), options, (ref) => go(linkWithin(route, { run: ref, task: route.task }))),
    runBadge(run),
  ];
}

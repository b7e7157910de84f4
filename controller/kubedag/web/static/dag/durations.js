// How long runs and tasks have taken. Each task has its own small chart, so a thousand are as readable as three.

import { dagApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { linkWithin, runRef } from "../lib/route.js";
import { memo } from "../lib/screen.js";
import { dayAndTime, duration, secondsOf } from "../lib/time.js";
import { includes } from "../lib/words.js";
import { spacer, toolbar } from "../parts/controls.js";
import { runSummary } from "../parts/dag-parts.js";
import { empty, whenLoaded } from "../parts/notices.js";
import { virtualRows } from "../parts/rows.js";
import { glyph } from "../parts/states.js";
import { findBox, runCount, runCountPicker } from "./view-parts.js";

const ROW_HEIGHT = 40;
const FIGURES = { latest: "Latest", median: "Median", longest: "Longest" };

/** `seconds` are by run, latest first. */
function seriesOf(seconds) {
  const known = seconds.filter((each) => each !== null);
  const sorted = known.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = known.length ? (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2 : null;
  return { seconds, latest: known[0], median, longest: sorted.at(-1) };
}

const height = (series, index) => ({ height: `${(100 * series.seconds[index]) / (series.longest || 1)}%` });
const figures = (series) => Object.keys(FIGURES).map((name) => h("span.figure", duration(series[name])));

function charts(route, { runs, tasks, seconds }) {
  const find = route.query.find ?? "";
  const items = memo("durations", [seconds, find], () =>
    tasks
      .map((task, column) => ({ task, ...seriesOf(seconds.map((ofRun) => ofRun[column])) }))
      .filter((series) => includes(series.task, find))
      .sort((a, b) => b.median - a.median),
  );
  const whole = seriesOf(runs.map(secondsOf));
  const dates = runs.map((run) => dayAndTime(run.logical_date));
  const runBar = (run, index) => {
    const href = linkWithin(route, { run: runRef(run) }, { view: "gantt" });
    const props = { key: run.id, href, tabindex: -1, title: runSummary(run), "data-state": run.state };
    return h("a", props, h("span.column", h("span.bar", { style: height(whole, index) })), glyph(run.state));
  };

  function line(series) {
    const link = (run) => linkWithin(route, { run: runRef(run), task: series.task });
    const bar = (run, index) => {
      const props = {
        key: run.id,
        href: link(run),
        tabindex: -1,
        title: `${dates[index]} · ${duration(series.seconds[index]) || "did not run"}`,
      };
      return h(
        "a",
        props,
        h("span.column", series.seconds[index] !== null && h("span.bar", { style: height(series, index) })),
      );
    };
    return h(
      "div.row",
      { key: series.task, "data-selected": series.task === route.task },
      h("a.name", { href: link(runs[0]), title: series.task, "data-row": true }, h("span", series.task)),
      h("div.bars", runs.map(bar).reverse()),
      figures(series),
    );
  }

  const range = h("div.bars.range", h("span", dates.at(-1)), runs.length > 1 && h("span", dates[0]));
  const header = [
    h("div.row.whole", h("span.name.strong", "Whole run"), h("div.bars", runs.map(runBar).reverse()), figures(whole)),
    h(
      "div.row",
      h("span.name", "Tasks, slowest first"),
      range,
      Object.values(FIGURES).map((name) => h("span.figure", name)),
    ),
  ];
  return virtualRows("durations", { items, height: ROW_HEIGHT, header, row: line });
}

export function durationsView({ route }) {
  const source = load(`${dagApi(route)}/durations?limit=${runCount(route)}`, { slot: `durations ${dagApi(route)}` });
  return [
    toolbar(findBox(route), spacer(), runCountPicker(route)),
    whenLoaded(source, (durations) => (durations.runs.length ? charts(route, durations) : empty("No runs yet"))),
  ];
}

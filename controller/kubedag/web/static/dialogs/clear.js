// Clearing tasks so that they run again. Nothing happens before the user has seen what will.

import { dagApi, runInApi } from "../lib/api.js";
import { act, load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { setQuery } from "../lib/route.js";
import { time } from "../lib/time.js";
import { count, number, sentence, taskName } from "../lib/words.js";
import { checkbox, dateRange, hasDateRange, openDialog } from "../parts/dialog.js";
import { loading, notice } from "../parts/notices.js";
import { mark } from "../parts/states.js";
import { toast } from "../parts/toasts.js";

const MAX_RUNS = 50;
const MAX_TASKS = 60;

const taskCount = (runs) => runs.reduce((sum, { tasks }) => sum + tasks.length, 0);

function preview(source) {
  if (source.error) return notice("error", sentence(source.error.message));
  if (!source.data) return loading();
  const { runs } = source.data;
  const item = ({ run, tasks }) =>
    h(
      "li",
      h("div.line", mark(run.state), time(run.logical_date), h("span.muted.clip", run.name)),
      h(
        "div.chips",
        tasks.slice(0, MAX_TASKS).map((task) => h("code", task)),
        tasks.length > MAX_TASKS && `and ${number(tasks.length - MAX_TASKS)} more`,
      ),
    );
  return h(
    "div.preview",
    { "aria-busy": source.isStale, "aria-live": "polite" },
    h(
      "strong",
      taskCount(runs)
        ? `${count(taskCount(runs), "task")} in ${count(runs.length, "run")} will run again`
        : "Nothing matches",
    ),
    h(
      "ul",
      runs.slice(0, MAX_RUNS).map(item),
      runs.length > MAX_RUNS && h("li", `and ${count(runs.length - MAX_RUNS, "more run")}`),
    ),
    h("small", "The logs of earlier attempts are kept."),
  );
}

/** `place` is a Dag, a run, a task or an instance. `run` is the run's detail, if there is one. */
export function clearDialog(place, dag, run) {
  const form = {
    downstream: true,
    onlyFailed: !place.task && run?.state !== "success",
    latest: false,
    isRange: !run,
    start: "",
    end: "",
  };
  const subject = place.task ? taskName(place.task, place.mapIndex) : run ? run.name : `runs of ${dag.dag_id}`;
  const api = `${dagApi(place)}/clear`;

  openDialog(() => {
    const body = {
      ...(form.isRange ? { start_date: form.start, end_date: form.end } : { run: runInApi(place.run) }),
      ...(place.task && { tasks: [place.task], map_index: place.mapIndex, downstream: form.downstream }),
      only_failed: form.onlyFailed,
      latest: form.latest,
    };
    const source =
      (!form.isRange || hasDateRange(form)) && load(api, { slot: "clear", body: { ...body, dry_run: true } });
    const isOutdated = !form.isRange && run.version !== dag.version;
    return {
      title: `Clear ${subject}`,
      body: [
        place.task && checkbox(form, "downstream", "With its downstream tasks"),
        checkbox(form, "onlyFailed", "Only failed tasks"),
        (isOutdated || form.isRange) &&
          checkbox(
            form,
            "latest",
            "Use the Dag's latest version",
            isOutdated && "The Dag has changed since this run began. Tick this to run your fix.",
          ),
        place.task && checkbox(form, "isRange", "In a range of runs"),
        form.isRange && dateRange(form, dag.timezone),
        source && preview(source),
      ],
      action: "Clear",
      isReady: Boolean(source && !source.isStale && source.data && taskCount(source.data.runs)),
      async submit() {
        const { runs } = await act("POST", api, body);
        toast(`Cleared ${count(taskCount(runs), "task")}`);
        setQuery({ attempt: null });
      },
    };
  });
}

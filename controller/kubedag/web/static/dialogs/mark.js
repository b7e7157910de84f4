// Giving a run or a task a state by hand, and cancelling a run.

import { runApi } from "../lib/api.js";
import { act } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { taskName } from "../lib/words.js";
import { confirm, openDialog, radios } from "../parts/dialog.js";
import { badge } from "../parts/states.js";
import { toast } from "../parts/toasts.js";

export function markDialog(place, run) {
  const form = { state: "success" };
  const subject = place.task ? taskName(place.task, place.mapIndex) : run.name;
  const states = place.task ? ["success", "failed", "skipped"] : ["success", "failed"];
  openDialog(() => ({
    title: `Mark ${subject}`,
    body: [
      radios(
        form,
        "state",
        "As",
        states.map((state) => [state, badge(state)]),
      ),
      h("p.muted", place.task ? "If the task is running, it is stopped." : "Tasks that are running are stopped."),
    ],
    action: "Mark",
    async submit() {
      await act("POST", `${runApi(place)}/mark`, { state: form.state, task: place.task, map_index: place.mapIndex });
      toast(`Marked ${subject} as ${form.state}`);
    },
  }));
}

export function cancelDialog(place, run) {
  confirm(
    `Stop ${run.name}?`,
    "Its tasks are stopped, and the run fails. Clearing it starts it again.",
    "Stop the run",
    () => act("POST", `${runApi(place)}/cancel`, {}),
  );
}

// Answering a task that waits for a signal.

import { namespaceApi, runApi, withQuery } from "../lib/api.js";
import { act, load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { parseData, parseExactly } from "../lib/json.js";
import { time } from "../lib/time.js";
import { field, openDialog, radios } from "../parts/dialog.js";
import { toast } from "../parts/toasts.js";
import { questionForm } from "./question.js";

export const placeOfWaiting = (namespace, task) => ({
  namespace,
  dag: task.dag,
  run: `${task.run}~${task.run_number}`,
  task: task.task_id,
  mapIndex: task.map_index,
});

/** The defaults of a question's params keep their digits. */
function parseWaiting(text) {
  const [answer, exact] = [JSON.parse(text), parseExactly(text)];
  answer.tasks.forEach(({ question }, at) => question && (question.values = exact.tasks[at].question.values));
  return answer;
}

export const loadWaiting = (namespace, query = {}) =>
  load(withQuery(`${namespaceApi(namespace)}/waiting`, query), { parse: parseWaiting });

function signalForm(task) {
  const form = { answer: "approve", data: "" };
  return {
    view: () => ({
      body: [
        task.description && h("p.lines", task.description),
        radios(form, "answer", "Answer", [
          ["approve", "Approve"],
          ["reject", "Reject, which fails the task"],
        ]),
        field(form, "data", "Data", { rows: 4, hint: "JSON, or nothing. It becomes the task's result." }),
      ],
      action: form.answer === "reject" ? "Reject" : "Approve",
      isDangerous: form.answer === "reject",
    }),
    read: () => ({ data: parseData(form.data), reject: form.answer === "reject" }),
  };
}

/** `task` is one of the API's waiting tasks. */
export function signalDialog(namespace, task) {
  const form = task.question ? questionForm(task.question) : signalForm(task);

  async function submit() {
    const body = { name: task.signal, ...form.read() };
    await act("POST", `${runApi(placeOfWaiting(namespace, task))}/signals`, body);
    toast(`${task.question ? "Answered" : body.reject ? "Rejected" : "Approved"} ${task.signal}`);
  }

  openDialog(() => {
    const { body, ...rest } = form.view();
    const run = h("p.muted", `${task.dag}, run `, time(task.logical_date));
    return { title: `Answer ${task.signal}`, body: [run, body], ...rest, submit };
  });
}

// The tasks that wait for someone's signal.

import { questionText } from "../dialogs/question.js";
import { loadWaiting, placeOfWaiting, signalDialog } from "../dialogs/signal.js";
import { h } from "../lib/dom.js";
import { linkTo } from "../lib/route.js";
import { fromNow, time } from "../lib/time.js";
import { number } from "../lib/words.js";
import { button, table, unseen } from "../parts/controls.js";
import { chosenNamespace, namespaceHeading } from "../parts/namespaces.js";
import { empty, whenLoaded } from "../parts/notices.js";

function row(namespace, task) {
  const href = linkTo(placeOfWaiting(namespace, task));
  const answer = () => signalDialog(namespace, task);
  return h(
    "tr",
    { key: href },
    h(
      "td.prose",
      h("a", { href }, task.signal),
      h("div.muted", `${task.dag}, run `, time(task.logical_date)),
      task.description && h("div.muted.lines", task.description),
      task.question && questionText(task.question),
    ),
    h("td.tight", fromNow(task.since)),
    h("td.tight", button("Answer", answer, { allowed: task.may_answer, "data-row": true })),
  );
}

function list(namespace, { tasks, total }) {
  if (!total) {
    return h("div.card", empty(`Nothing waits in ${namespace}`, "Tasks that wait for a signal are listed here."));
  }
  const rows = tasks.map((task) => row(namespace, task));
  return [
    table("Waiting", ["Signal", "Since", unseen("Actions")], rows),
    total > tasks.length && h("p.muted", `The ${number(tasks.length)} of ${number(total)} that have waited longest.`),
  ];
}

export function waitingPage(route, session) {
  const namespace = chosenNamespace(route, session);
  return h(
    "div.page",
    namespaceHeading("Waiting", namespace, session),
    whenLoaded(loadWaiting(namespace), (answer) => list(namespace, answer)),
  );
}

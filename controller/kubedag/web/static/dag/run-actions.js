// Who has done what to a run.

import { namespaceApi, withQuery } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/time.js";

const SHOWN = 20;
const named = ({ task, map_index: index }) => (task ? `${task}${index >= 0 ? ` [${index}]` : ""}` : "the run");
const answered = (verb, { signal, options }) =>
  options ? `answered ${signal} with ${options.join(", ")}` : `${verb} ${signal}`;
const WORDS = {
  trigger: () => "triggered the run",
  cancel: () => "stopped the run",
  clear: ({ named: tasks }) => `cleared ${tasks?.join(", ") ?? "the run"}`,
  mark: (details) => `marked ${named(details)} as ${details.state}`,
  signal: (details) => answered("sent", details),
  reject: (details) => answered("rejected", details),
};

export function runActions(run) {
  const { data } = load(withQuery(`${namespaceApi(run.namespace)}/audit`, { run: run.id, limit: SHOWN }));
  const line = ({ at, user, action, details }) =>
    h("li.long", time(at), ` ${user} ${WORDS[action]?.(details) ?? action}`);
  return (
    data?.actions.length > 0 && [
      h("h3", "Actions"),
      h("ul", { "aria-label": "Actions" }, data.actions.map(line)),
      data.next_before && h("p.muted", "kubedag audit lists the earlier ones."),
    ]
  );
}

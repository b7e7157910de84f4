// How a namespace's Dags depend on each other.

import { h } from "../lib/dom.js";
import { count } from "../lib/words.js";
import { dependencyGraph, loadDependencies } from "../parts/dependency-graph.js";
import { chosenNamespace, namespaceHeading } from "../parts/namespaces.js";
import { empty, whenLoaded } from "../parts/notices.js";

function view(route, graph) {
  if (!graph.nodes.length) {
    return empty(
      `No dependencies in ${graph.namespace}`,
      "Dags that are linked by triggers, waits or assets are drawn here.",
    );
  }
  const left = graph.unrelated > 0 && h("span.muted", `Not shown: ${count(graph.unrelated, "Dag")} with no dependency`);
  return dependencyGraph(route, graph, {}, left);
}

export function dependenciesPage(route, session) {
  const namespace = chosenNamespace(route, session);
  return h(
    "div.dag-page",
    h("div.dag-heading", namespaceHeading("Dependencies", namespace, session)),
    h(
      "div.split",
      h(
        "section.view",
        whenLoaded(loadDependencies(namespace), (graph) => view(route, graph)),
      ),
    ),
  );
}

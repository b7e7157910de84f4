// The dependencies view: the Dags and assets upstream and downstream of this Dag.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { setQuery } from "../lib/route.js";
import { select } from "../parts/controls.js";
import { dependencyGraph, loadDependencies } from "../parts/dependency-graph.js";
import { empty, whenLoaded } from "../parts/notices.js";

const DEPTHS = [
  ["", "Nearest Dags"],
  ["2", "Up to 2 Dags away"],
  ["all", "All upstream and downstream"],
];

export function dependenciesView({ route, dag }) {
  const [chosen] = DEPTHS.find(([value]) => value === route.query.depth) ?? DEPTHS[0];
  const around = { dag: dag.name, depth: chosen === "all" ? null : chosen || 1 };
  const whole = h("a", { href: withQuery("/dependencies", { namespace: dag.namespace }) }, "The whole namespace");
  return whenLoaded(loadDependencies(dag.namespace, around), (graph) =>
    graph.edges.length
      ? dependencyGraph(route, graph, around, [
          select("How far", chosen, DEPTHS, (depth) => setQuery({ depth })),
          whole,
        ])
      : empty("No dependencies", "No trigger, wait or asset links this Dag to anything.", whole),
  );
}

// The graph across Dags, of a whole namespace or around one Dag.

import { GraphCanvas } from "../dag/graph-canvas.js";
import { findInGraph, graphFrame } from "../dag/graph-frame.js";
import { namespaceApi, withQuery } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { go, linkTo, setQuery } from "../lib/route.js";
import { keep, memo } from "../lib/screen.js";
import { spacer, toolbar } from "./controls.js";
import { whenLoaded } from "./notices.js";

const LABEL = "Dependencies. The arrow keys move between Dags and assets, and Enter opens a Dag.";

/** As the canvas takes a task. */
function asTask(node) {
  const extra = node.problem ? "stalled" : node.is_paused ? "paused" : "";
  return [node.id, { task_id: node.id, state: node.state ?? "none", extra: extra && `· ${extra}` }];
}

export const loadDependencies = (namespace, around = {}) =>
  load(withQuery(`${namespaceApi(namespace)}/dependencies`, around), { slot: `dependencies ${namespace}` });

/** `around` is what `graph` was asked for with. `controls` go at the toolbar's end. */
export function dependencyGraph(route, graph, around, controls) {
  const { namespace, shape } = graph;
  const path = withQuery(`${namespaceApi(namespace)}/dependencies.svg`, { ...around, shape });
  const source = load(path, { slot: `picture of ${namespace}`, once: true, parse: String });
  const drawn = keep("drawn dependencies");
  if (!source.isStale) drawn.path = path;

  return whenLoaded(source, (markup) => {
    const canvas = keep(`canvas ${drawn.path}`, () => new GraphCanvas(markup, { label: LABEL }));
    const tasks = memo("dependency states", [graph], () => new Map(graph.nodes.map(asTask)));
    canvas.onSelect = (node) => setQuery({ node });
    canvas.onOpen = (id) => {
      const isDag = graph.nodes.some((node) => node.id === id && node.kind === "dag");
      if (isDag) go(linkTo({ namespace, dag: id }));
      return isDag;
    };
    canvas.update({ tasks, selected: route.query.node ?? route.dag, find: route.query.find ?? "" });
    const legend = graph.edges.some((edge) => edge.kind === "wait") && [
      h("span", h("i"), "triggers, updates or starts"),
      h("span", h("i", { "data-dashed": true }), "is awaited by"),
    ];
    return [
      toolbar(findInGraph(route, canvas, "Find a Dag or an asset"), spacer(), controls),
      graphFrame(canvas, legend),
    ];
  });
}

// The runs of all the Dags of a namespace.

import { namespaceApi } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { chosenNamespace, namespaceHeading } from "../parts/namespaces.js";
import { runTable } from "../parts/run-table.js";

export function runsPage(route, session) {
  const namespace = chosenNamespace(route, session);
  return h("div.page", namespaceHeading("Runs", namespace, session), runTable(namespaceApi(namespace), route));
}

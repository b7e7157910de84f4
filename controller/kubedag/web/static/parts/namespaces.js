// The heading of a page that shows one namespace, and the choice of that namespace.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { prefer, preference } from "../lib/preferences.js";
import { go, setQuery } from "../lib/route.js";
import { afterDraw, setTitle } from "../lib/screen.js";
import { select, spacer } from "./controls.js";
import { field, openDialog } from "./dialog.js";

const OTHER = "…";

export function chosenNamespace(route, session) {
  if (route.query.namespace) return route.query.namespace;
  const namespace =
    session.namespaces.find((each) => each === preference("namespace")) ?? session.namespaces[0] ?? "default";
  afterDraw(() => setQuery({ namespace }));
  return namespace;
}

function choose(namespace) {
  prefer("namespace", namespace);
  go(withQuery(location.pathname, { namespace }));
}

/** The session lists only the namespaces that have Dags. */
function askForAnother() {
  const form = { name: "" };
  openDialog(() => ({
    title: "Another namespace",
    body: field(form, "name", "Name", { required: true }),
    action: "Open",
    submit: () => choose(form.name.trim()),
  }));
}

export function namespaceHeading(title, namespace, session, ...actions) {
  setTitle(title, namespace);
  const names = [...new Set([...session.namespaces, namespace])].sort();
  const picker = select(
    "Namespace",
    namespace,
    [...names.map((name) => [name, name]), [OTHER, "Another…"]],
    (name, element) => {
      if (name !== OTHER) return choose(name);
      element.value = namespace;
      askForAnother();
    },
  );
  return h(
    "div.heading",
    h("h1", title),
    (session.mode === "cluster" || names.length > 1) && picker,
    spacer(),
    actions,
  );
}

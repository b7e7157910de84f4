// Variables and Connections. They are read and written with the viewer's own rights; secret values never come back.

import { deleteEntryDialog, entryDialog } from "../dialogs/entry.js";
import { namespaceApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { setQuery } from "../lib/route.js";
import { includes, number, sentence } from "../lib/words.js";
import { button, iconButton, searchBox, spacer, table, unseen } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { chosenNamespace, namespaceHeading } from "../parts/namespaces.js";
import { empty, notice, whenLoaded } from "../parts/notices.js";

const MAX_ROWS = 200;
const VARIABLES = [
  { path: "variables", noun: "Variable", title: "Plain", about: "Templates and tasks can read these." },
  {
    path: "secret-variables",
    noun: "secret Variable",
    title: "Secret",
    about: "Only tasks can read these. A value can be replaced, and is never shown.",
    isSecret: true,
  },
  {
    path: "task-variables",
    noun: "Variable",
    title: "Set by tasks",
    about: "Written with Variable.set.",
    isOfTasks: true,
  },
];
const CONNECTIONS = [
  {
    path: "connections",
    noun: "Connection",
    about: "Only tasks can read these. A Connection can be changed, and is never shown.",
    isSecret: true,
    isConnection: true,
  },
];

function row(kind, api, entry, allowed) {
  const hidden = h("span.muted", icon("lock"), " hidden");
  return h(
    "tr",
    { key: entry.key },
    h("td.key.mono", entry.key),
    h(
      "td.value",
      kind.isConnection
        ? entry.conn_type
        : entry.value === null
          ? hidden
          : h("div.clip.mono", { title: entry.value.slice(0, 1000) }, entry.value.slice(0, 300)),
    ),
    h("td.muted.prose", entry.description),
    h(
      "td.tight",
      iconButton("edit", `Edit ${entry.key}`, () => entryDialog(kind, api, entry), { allowed, "data-row": true }),
      iconButton("trash", `Delete ${entry.key}`, () => deleteEntryDialog(kind, api, entry), { allowed }),
    ),
  );
}

function section(kind, namespace, search) {
  const api = `${namespaceApi(namespace)}/entries/${kind.path}`;
  const source = load(api);
  if (kind.isOfTasks && !source.data?.entries.length) return null;

  function list({ entries, may_edit }) {
    const found = entries.filter((entry) => includes(`${entry.key} ${entry.description ?? ""}`, search));
    if (!found.length)
      return h("div.card", empty(entries.length ? "Nothing matches" : `No ${kind.noun}s in ${namespace}`));
    const headings = [
      kind.isConnection ? "Id" : "Key",
      kind.isConnection ? "Type" : "Value",
      "Description",
      unseen("Actions"),
    ];
    return [
      table(
        sentence(`${kind.noun}s`),
        headings,
        found.slice(0, MAX_ROWS).map((entry) => row(kind, api, entry, may_edit)),
      ),
      found.length > MAX_ROWS &&
        h("p.muted", `The first ${MAX_ROWS} of ${number(found.length)}. Search to find the others.`),
    ];
  }

  const add = () => entryDialog(kind, api);
  return h(
    "section.stack",
    { key: api },
    h(
      "div.heading",
      kind.title && h("h2", kind.title),
      h("span.muted", kind.about),
      spacer(),
      source.data?.may_edit === false && h("span.tag", "read-only"),
      source.data &&
        !kind.isOfTasks &&
        button(`Add ${kind.noun}`, add, { glyph: "plus", allowed: source.data.may_edit }),
    ),
    source.data?.note && notice("info", sentence(source.data.note)),
    source.error?.status === 403 ? notice("info", sentence(source.error.message)) : whenLoaded(source, list),
  );
}

function entriesPage(title, kinds, route, session) {
  const namespace = chosenNamespace(route, session);
  const { search = "" } = route.query;
  return h(
    "div.page",
    namespaceHeading(
      title,
      namespace,
      session,
      searchBox(`Search ${title}`, search, (text) => setQuery({ search: text })),
    ),
    kinds.map((kind) => section(kind, namespace, search)),
  );
}

export const variablesPage = (route, session) => entriesPage("Variables", VARIABLES, route, session);
export const connectionsPage = (route, session) => entriesPage("Connections", CONNECTIONS, route, session);

// The list of Dags. The server filters and pages it, so its length does not matter.

import { triggerDialog } from "../dialogs/trigger.js";
import { namespaceApi, withQuery } from "../lib/api.js";
import { load, rightsIn } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { go, linkTo, linkWith, runRef, setQuery, stayWithin } from "../lib/route.js";
import { setTitle } from "../lib/screen.js";
import { durationOf, fromNow } from "../lib/time.js";
import { count, number } from "../lib/words.js";
import { choices, iconButton, pager, searchBox, select, spacer, table, toolbar, unseen } from "../parts/controls.js";
import { pauseSwitch, placeOf, runSummary, schedule, tags } from "../parts/dag-parts.js";
import { icon } from "../parts/icons.js";
import { empty, loading, loadProblems, whenLoaded, whomToBind } from "../parts/notices.js";
import { badge } from "../parts/states.js";

const PAGE = 50;
const RECENT = 10;
const SHOWS = [
  ["All", {}],
  ["Failed", { state: "failed" }],
  ["Running", { state: "running" }],
  ["Active", { paused: "false" }],
  ["Paused", { paused: "true" }],
];

function recentRuns(dag) {
  const link = (run) => {
    const href = linkTo({ ...placeOf(dag), run: runRef(run) });
    return h("a.mark", { key: run.id, href, "data-state": run.state, title: runSummary(run), tabindex: -1 });
  };
  const blanks = Array.from({ length: RECENT - dag.recent_runs.length }, () => h("span.mark.blank"));
  return h("div.recent", blanks, dag.recent_runs.toReversed().map(link));
}

function row(dag, showsNamespace, query) {
  const [last] = dag.recent_runs;
  const allowed = Boolean(rightsIn(dag.namespace).trigger);
  return h(
    "tr",
    { key: `${dag.namespace}/${dag.name}`, "data-paused": dag.is_paused },
    h("td.tight", pauseSwitch(dag)),
    h(
      "td.main",
      h(
        "div.line",
        showsNamespace && h("span.muted", `${dag.namespace} /`),
        h("a.strong", { href: linkTo(placeOf(dag)), "data-row": true }, dag.dag_id),
        tags(dag, { ...query, offset: null }),
      ),
      dag.problem
        ? h("div.problem.small.clip", { title: dag.problem }, icon("warning"), " ", dag.problem)
        : h("div.muted.small.clip", { title: dag.description }, dag.description || count(dag.task_count, "task")),
    ),
    h("td.tight.muted", h("div.clip", { title: dag.owner }, dag.owner)),
    h("td.tight", h("div.clip", schedule(dag))),
    h("td.tight", recentRuns(dag)),
    h(
      "td.tight",
      last
        ? [
            badge(last.state),
            h("div.muted.small", fromNow(last.started_at), last.started_at && ` · ${durationOf(last)}`),
          ]
        : h("span.muted", "Never run"),
    ),
    h("td.tight", dag.is_paused ? h("span.muted", "Paused") : fromNow(dag.next_run_at)),
    h(
      "td.tight",
      iconButton("play", `Trigger ${dag.dag_id}`, () => triggerDialog(placeOf(dag)), { allowed }),
    ),
  );
}

function filters(query, session, source) {
  const set = (name) => (value) => setQuery({ [name]: value, offset: null });
  const picker = (name, label, values = []) => {
    const options = [...new Set([...values, query[name]])].filter(Boolean).map((each) => [each, each]);
    return options.length > 0 && select(label, query[name], [["", `Any ${name}`], ...options], set(name));
  };
  const show = ([label, { state, paused }]) => ({
    label,
    href: linkWith({ state, paused, offset: null }),
    isCurrent: query.state === state && query.paused === paused,
  });

  async function onkeydown({ key }) {
    if (key !== "Enter") return;
    if (source.isStale) await source.refresh();
    if (source.data?.dags.length) go(linkTo(placeOf(source.data.dags[0])));
  }

  return toolbar(
    searchBox("Search Dags", query.search, set("search"), { onkeydown }),
    choices("segments", "Show", SHOWS.map(show)),
    spacer(),
    picker("namespace", "Namespace", session.namespaces.length > 1 ? session.namespaces : []),
    picker("tag", "Tag", source.data?.tags),
    picker("owner", "Owner", source.data?.owners),
  );
}

function nothing(session) {
  if (session.is_sso && !session.namespaces.length) return empty("No Dags that you may see", whomToBind(session));
  if (location.search) return empty("No Dag matches", h("a", { href: "/" }, "Show all Dags"));
  if (session.mode === "dev")
    return empty("No Dags yet", "Save a manifest or an Airflow file in the folder, and it appears here.");
  return empty("No Dags that you may see", [
    "Create one with ",
    h("code", "kubectl apply -f dag.yaml"),
    ", or ask for the viewer role.",
  ]);
}

export function dagsPage({ query }, session) {
  setTitle("Dags");
  const { namespace, search, tag, owner, paused, state } = query;
  const offset = Math.max(0, Number.parseInt(query.offset) || 0);
  const api = `${namespace ? namespaceApi(namespace) : "/api/v1"}/dags`;
  const source = load(withQuery(api, { search, tag, owner, paused, state, offset, limit: PAGE, recent: RECENT }), {
    slot: "dags",
  });
  const turn = (to) => () => go(linkWith({ offset: to > 0 ? to : null }));
  const headings = [
    unseen("Active"),
    "Dag",
    "Owner",
    "Schedule",
    "Recent runs",
    "Last run",
    "Next run",
    unseen("Trigger"),
  ];

  function list({ dags, total }) {
    if (!dags.length) return total ? loading() : nothing(session);
    const showsNamespace = !namespace && session.namespaces.length > 1;
    return table(
      "Dags",
      headings,
      dags.map((dag) => row(dag, showsNamespace, query)),
    );
  }

  const total = source.data?.total;
  if (!source.isStale) stayWithin("offset", offset, total, PAGE);
  const end = Math.min(offset + PAGE, total);
  return h(
    "div.page",
    h(
      "div.heading",
      h("h1", "Dags"),
      total > 0 && h("span.count", number(total)),
      spacer(),
      total > PAGE &&
        pager(`${number(offset + 1)}–${number(end)}`, offset > 0 && turn(offset - PAGE), end < total && turn(end)),
    ),
    loadProblems(source.data?.problems),
    filters(query, session, source),
    whenLoaded(source, list),
  );
}

// Chooses the page for the address, and starts everything.

import { dagPage } from "./dag/page.js";
import { access, signInFromLink } from "./lib/api.js";
import { load } from "./lib/data.js";
import { h } from "./lib/dom.js";
import { listenForKeys } from "./lib/keys.js";
import { follow } from "./lib/live.js";
import { currentRoute, listenForLinks } from "./lib/route.js";
import { start } from "./lib/screen.js";
import { finishSso } from "./lib/sso.js";
import { useDagZone } from "./lib/time.js";
import { dagsPage } from "./pages/dags.js";
import { dependenciesPage } from "./pages/dependencies.js";
import { connectionsPage, variablesPage } from "./pages/entries.js";
import { poolsPage } from "./pages/pools.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign-in.js";
import { waitingPage } from "./pages/waiting.js";
import { currentDialog } from "./parts/dialog.js";
import { empty, whenLoaded } from "./parts/notices.js";
import { toasts } from "./parts/toasts.js";
import { topBar } from "./parts/top-bar.js";

const PAGES = {
  dags: dagsPage,
  runs: runsPage,
  dependencies: dependenciesPage,
  waiting: waitingPage,
  variables: variablesPage,
  connections: connectionsPage,
  pools: poolsPage,
};

function page(route, session) {
  if (route.dag) return dagPage(route, session);
  return PAGES[route.page]?.(route, session) ?? empty("No such page", h("a", { href: "/" }, "Go to the Dags"));
}

function app() {
  if (access.refusal) return signInPage();
  const route = currentRoute();
  useDagZone(null);
  const showsOtherDags = route.query.view === "dependencies";
  follow(route.dag ? { namespace: route.namespace, dag: showsOtherDags ? null : route.dag } : {});
  // It lists the namespaces, which a Dag's own page does not show.
  const session = load("/api/v1/session", { once: Boolean(route.dag) });
  const content = whenLoaded(session, (data) => page(route, data));
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the content"),
    topBar(route, session.data),
    h("main", { key: `${route.page}/${route.namespace}/${route.dag}`, tabindex: -1 }, content),
    currentDialog(),
    toasts(),
  ];
}

await finishSso();
await signInFromLink();
addEventListener("hashchange", signInFromLink);
listenForLinks();
listenForKeys();
start(document.getElementById("app"), app);

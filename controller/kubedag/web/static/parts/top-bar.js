// The bar above every page.

import { helpDialog } from "../dialogs/help.js";
import { access, forgetToken, token, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { connection } from "../lib/live.js";
import { prefer, preference } from "../lib/preferences.js";
import { change } from "../lib/screen.js";
import { endSso } from "../lib/sso.js";
import { defaultZone, localZone } from "../lib/time.js";
import { sentence } from "../lib/words.js";
import { choices, iconButton, select, spacer } from "./controls.js";
import { toast } from "./toasts.js";

const SECTIONS = {
  dags: "d",
  runs: "r",
  dependencies: null,
  waiting: null,
  variables: null,
  connections: null,
  pools: null,
};
const root = document.documentElement;
root.dataset.theme = preference("theme") ?? "";

export const logo = () =>
  h("img", { src: new URL("../logo.svg", import.meta.url).pathname, alt: "", width: 24, height: 24 });

/** Going back to the system's theme follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "" : other;
  prefer("theme", root.dataset.theme);
}

async function signOut() {
  forgetToken();
  try {
    await endSso();
    change(access, { refusal: "You have signed out." });
  } catch (failure) {
    toast(`You are still signed in: ${failure.message}`, "error");
  }
}

export function topBar(route, session) {
  const namespace = route.namespace ?? route.query.namespace;
  const sections = Object.entries(SECTIONS).map(([page, shortcut]) => ({
    label: sentence(page),
    href: page === "dags" ? "/" : withQuery(`/${page}`, { namespace }),
    isCurrent: route.page === page,
    shortcut,
  }));
  const zones = [
    ["", route.dag ? `${defaultZone()} (the Dag's)` : "UTC"],
    ["utc", "Always UTC"],
    ["local", `${localZone} (yours)`],
  ];
  return h(
    "header.top",
    h("a.brand", { href: "/" }, logo(), "kubedag"),
    session?.mode === "dev" && h("span.tag", "dev"),
    choices("sections", "Sections", sections),
    spacer(),
    h(
      "span.live",
      { role: "status", "data-lost": connection.isLost },
      connection.isLost ? "Not connected. Retrying…" : "Live",
    ),
    select("Time zone", preference("zone"), zones, (zone) => prefer("zone", zone)),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("keyboard", "Keys and states", helpDialog, { shortcut: "?" }),
    session?.mode === "cluster" &&
      h("span.user", { title: session.user }, session.user.replace(/^system:serviceaccount:/, "")),
    (token() || session?.is_sso) && iconButton("leave", "Sign out", signOut),
  );
}

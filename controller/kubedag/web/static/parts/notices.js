// What stands in for content that is loading, missing or refused, and messages above content.

import { load, refresh } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { count, sentence } from "../lib/words.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

const TITLES = { 403: "Not allowed", 404: "Not found" };
const MAX_PROBLEMS = 50;

export const empty = (title, ...details) =>
  h(
    "div.empty",
    h("strong", title),
    details.map((detail) => detail && h("div", detail)),
  );
export const loading = () => h("div.loading", { role: "status" }, "Loading…");

/** The tone is "error", "warning" or "info". */
export function notice(tone, ...content) {
  return h("div.notice", { "data-tone": tone }, icon(tone === "info" ? "info" : "warning"), h("div", content));
}

/** Those who sign in with OIDC cannot know the names that RBAC sees. */
export function whomToBind(session) {
  if (!session?.is_sso) return null;
  const { user, groups } = session;
  const role = ["Ask an administrator to bind a role, such as ", h("code", "kubedag-viewer"), ", to the user "];
  const names = groups.map((group) => h("li", h("code", group)));
  return [
    h("p", role, h("code", user), groups.length ? " or to one of these groups:" : ". The provider named no groups."),
    groups.length > 0 && h("ul.groups", { tabindex: 0, "aria-label": "Your groups" }, names),
  ];
}

export function whenLoaded(source, view) {
  if (source.data !== undefined) return view(source.data);
  const { error } = source;
  if (!error) return loading();
  return empty(
    TITLES[error.status] ?? "Could not load this",
    sentence(error.message),
    error.status === 403 && whomToBind(load("/api/v1/session").data),
    error.isTransient && button("Try again", refresh),
  );
}

export const reasons = (lines) =>
  lines?.length > 0 &&
  notice(
    "info",
    lines.map((line) => h("p", line)),
  );

export function loadProblems(problems = []) {
  return [false, true].map((isWarning) => {
    const found = problems.filter((problem) => problem.is_warning === isWarning);
    if (!found.length) return null;
    const title = isWarning ? count(found.length, "warning") : `${count(found.length, "error")} while loading files`;
    const item = ({ file, line, message }) => h("li", h("b", line ? `${file}:${line}` : file), " ", message);
    const list = h("ul.problems", { tabindex: 0 }, found.slice(0, MAX_PROBLEMS).map(item));
    return notice(isWarning ? "warning" : "error", h("details", { open: !isWarning }, h("summary", title), list));
  });
}

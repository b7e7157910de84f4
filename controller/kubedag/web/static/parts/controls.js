// Buttons, fields, tabs and tables, as every page has them.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** `allowed: false` is for a right that the user lacks. `shortcut` is its key. */
export function button(label, onclick, { glyph, shortcut, allowed, ...props } = {}) {
  const title = allowed === false ? "Your Kubernetes rights do not allow this" : shortcut && `${label} (${shortcut})`;
  const all = { type: "button", onclick, title, "data-key": shortcut, disabled: allowed === false, ...props };
  return h("button.button", all, glyph && icon(glyph), label);
}

export function iconButton(glyph, label, onclick, options = {}) {
  const hint = options.allowed === false ? {} : { title: options.shortcut ? `${label} (${options.shortcut})` : label };
  return button("", onclick, { glyph, "aria-label": label, "data-look": "icon", ...hint, ...options });
}

export function searchBox(label, value, onChange, props = {}) {
  const oninput = (event) => onChange(event.target.value);
  const all = {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "data-key": "/",
    value: value ?? "",
    oninput,
    ...props,
  };
  return h(
    "label.search",
    icon("search"),
    h("input", all),
    all["data-key"] && h("kbd", { "aria-hidden": true }, all["data-key"]),
  );
}

/** `options` are [value, text] pairs. */
export function select(label, value, options, onChange) {
  const onchange = (event) => onChange(event.target.value, event.target);
  return h(
    "select",
    { "aria-label": label, value: String(value ?? ""), onchange },
    options.map(([each, text]) => h("option", { key: each, value: String(each) }, text)),
  );
}

/** `items` are {label, href, isCurrent, shortcut}. The look is "tabs" or "segments". */
export function choices(look, label, items) {
  const link = (item) =>
    h("a", { href: item.href, "aria-current": Boolean(item.isCurrent), "data-key": item.shortcut }, item.label);
  return h(`nav.${look}`, { "aria-label": label }, items.filter(Boolean).map(link));
}

export const toolbar = (...children) => h("div.toolbar", children);
export const spacer = () => h("span.spacer");

export function table(label, headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  return h("div.card", h("table", { "aria-label": label }, head, h("tbody", rows)));
}

export const unseen = (text) => h("span.unseen", text);

/** [name, value] pairs. Those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.map(([name, value]) => (value || value === 0) && h("div", h("dt", name), h("dd", value))),
  );
}

export function pager(summary, previous, next) {
  const step = (glyph, label, action) => iconButton(glyph, label, action, { disabled: !action });
  return h(
    "div.pager",
    h("span.muted", summary),
    (previous || next) && [step("left", "Previous page", previous), step("right", "Next page", next)],
  );
}

export function save(name, parts) {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob(parts)),
    download: name,
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

// Adding, editing and deleting a Variable or a Connection.

import { act } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { parseExactly } from "../lib/json.js";
import { confirm, field, openDialog, radios } from "../parts/dialog.js";
import { toast } from "../parts/toasts.js";

const PARTS = ["conn_type", "host", "port", "schema", "login", "password", "extra"];

function connectionFields(form, entry) {
  const ways = [
    entry && ["keep", "Keep it"],
    ["fields", entry ? "Replace by fields" : "Fields"],
    ["text", entry ? "Replace by URI or JSON" : "URI or JSON"],
  ];
  return [
    radios(form, "way", "Connection", ways.filter(Boolean)),
    form.way === "text" &&
      field(form, "value", "URI or JSON", {
        rows: 3,
        required: true,
        placeholder: "postgres://user:password@host:5432/db",
      }),
    form.way === "fields" && [
      h(
        "div.pair",
        field(form, "conn_type", "Type", { required: true, placeholder: "postgres" }),
        field(form, "schema", "Schema"),
      ),
      h("div.pair", field(form, "host", "Host"), field(form, "port", "Port", { type: "number", min: 0, max: 65535 })),
      h(
        "div.pair",
        field(form, "login", "Login"),
        field(form, "password", "Password", { type: "password", autocomplete: "new-password" }),
      ),
      field(form, "extra", "Extra", { rows: 2, placeholder: '{"sslmode": "require"}' }),
    ],
  ];
}

/** Undefined leaves the stored value as it is. */
function valueOf(kind, form, entry) {
  if (!kind.isConnection) return entry && form.value === (entry.value ?? "") ? undefined : form.value;
  if (form.way !== "fields") return form.way === "text" ? form.value.trim() : undefined;
  const parts = Object.fromEntries(PARTS.filter((name) => form[name]).map((name) => [name, form[name]]));
  try {
    return JSON.stringify({
      ...parts,
      port: parts.port && Number(parts.port),
      extra: parts.extra && parseExactly(parts.extra),
    });
  } catch {
    throw new Error("Extra is not JSON.");
  }
}

export function entryDialog(kind, api, { entry, taken = [] }) {
  const form = {
    key: entry?.key ?? "",
    value: entry?.value ?? "",
    description: entry?.description ?? "",
    conn_type: entry?.conn_type ?? "",
    way: entry ? "keep" : "fields",
  };
  const hint = entry?.value === null && "The present value is hidden. Leave this empty to keep it.";
  openDialog(() => ({
    title: entry ? `Edit ${entry.key}` : `Add a ${kind.noun}`,
    body: [
      !entry && field(form, "key", kind.isConnection ? "Id" : "Key", { required: true }),
      kind.isConnection ? connectionFields(form, entry) : field(form, "value", "Value", { rows: 5, hint }),
      !kind.isOfTasks && field(form, "description", "Description"),
    ],
    action: "Save",
    async submit() {
      const key = entry?.key ?? form.key.trim();
      if (taken.includes(key)) throw new Error(`${key} exists already. Edit it, or choose another name.`);
      const description = form.description === (entry?.description ?? "") ? undefined : form.description;
      await act("PATCH", api, { entries: { [key]: { value: valueOf(kind, form, entry), description } } });
      toast(`Saved ${key}`);
    },
  }));
}

export function deleteEntryDialog(kind, api, { key }) {
  confirm(`Delete ${key}?`, `Tasks that need this ${kind.noun} will fail. It cannot be brought back.`, "Delete", () =>
    act("PATCH", api, { entries: { [key]: null } }),
  );
}

// Updating one of the assets that a Dag waits for.

import { namespaceApi } from "../lib/api.js";
import { act } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { parseData } from "../lib/json.js";
import { field, openDialog, radios } from "../parts/dialog.js";
import { toast } from "../parts/toasts.js";

export function assetDialog(dag) {
  const form = { asset: dag.assets[0], data: "" };

  async function submit() {
    const body = { asset: form.asset, data: parseData(form.data) };
    const { dags, paused_dags: paused } = await act("POST", `${namespaceApi(dag.namespace)}/assets/updates`, body);
    const told = dags.length ? ` for ${dags.join(", ")}` : "";
    const held = paused.length ? `. It starts no run of ${paused.join(", ")} (paused), whose next run gets it too` : "";
    toast(`Updated ${form.asset}${told}${held}`);
  }

  openDialog(() => ({
    title: "Update an asset",
    body: [
      h("p.muted", "Every Dag that waits for it takes note, as when a task updates it."),
      radios(
        form,
        "asset",
        "Asset",
        dag.assets.map((name) => [name, name]),
      ),
      field(form, "data", "Data", { rows: 4, hint: "JSON, or nothing. The runs can read it." }),
    ],
    action: "Update",
    submit,
  }));
}

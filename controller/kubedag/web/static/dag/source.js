// A Dag's manifest and Python files: the latest, or those of the run in the address.

import { dagApi, runInApi, withQuery } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { linkWith, linkWithin } from "../lib/route.js";
import { code, copyButton } from "../parts/code.js";
import { choices, spacer, toolbar } from "../parts/controls.js";
import { notice, whenLoaded } from "../parts/notices.js";

export function sourceView({ route, dag, run }) {
  const path = withQuery(`${dagApi(route)}/source`, { run: runInApi(route.run) });
  const version = route.run ? run?.version : dag.version;
  return whenLoaded(load(path, { slot: `${path} ${version}`, once: true }), (source) => {
    const files = [
      ...source.files.map((file) => ({ ...file, language: "python" })),
      { path: "Manifest", text: source.manifest, language: "yaml" },
    ];
    const shown = files.find((file) => file.path === route.query.file) ?? files[0];
    const choice = (file) => ({ label: file.path, href: linkWith({ file: file.path }), isCurrent: file === shown });
    return [
      toolbar(
        choices("segments", "Files", files.map(choice)),
        spacer(),
        h("span.muted", "Version ", h("span.mono", source.version.slice(0, 8))),
        source.version !== dag.version && [
          h("span.tag.loud", "outdated"),
          h("a", { href: linkWithin(route, {}) }, "Show the latest"),
        ],
        copyButton("Copy the source", shown.text),
      ),
      source.note && h("div.banners", notice("info", source.note)),
      h("div.source", code("Source", shown.text, shown.language, { numbered: true })),
    ];
  });
}

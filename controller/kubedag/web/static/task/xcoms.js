// The values that a task has passed on.

import { requestText, taskApi } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { indented, parseExactly } from "../lib/json.js";
import { memo } from "../lib/screen.js";
import { count, size } from "../lib/words.js";
import { code, copyButton } from "../parts/code.js";
import { iconButton, save, spacer } from "../parts/controls.js";
import { empty, whenLoaded } from "../parts/notices.js";
import { toastFailure } from "../parts/toasts.js";

const MAX_SHOWN = 100;

function entry(place, xcom) {
  const name = xcom.map_index >= 0 ? `${xcom.key} [${xcom.map_index}]` : xcom.key;
  const text = memo(`xcom ${name}`, [xcom.text], () =>
    xcom.is_truncated ? `${xcom.text}…` : indented(parseExactly(xcom.text)),
  );
  const path = taskApi({ ...place, mapIndex: xcom.map_index }, "/xcom", { key: xcom.key });
  const download = () => requestText("GET", path).then((whole) => save(`${xcom.key}.json`, [whole]), toastFailure);
  return h(
    "section.xcom",
    { key: name },
    h(
      "div.heading",
      h("h3.mono", name),
      h("span.muted.small", size(xcom.size), xcom.is_truncated && ", of which this is the start"),
      spacer(),
      !xcom.is_truncated && copyButton(`Copy ${name}`, text),
      iconButton("download", `Download ${name}`, download),
    ),
    code(`XCom ${name}`, text, "json"),
  );
}

export function xcomsTab(place) {
  return whenLoaded(load(taskApi(place, "/xcoms")), ({ xcoms }) =>
    xcoms.length
      ? h(
          "div.panel-body",
          xcoms.slice(0, MAX_SHOWN).map((xcom) => entry(place, xcom)),
          xcoms.length > MAX_SHOWN &&
            h("p.muted", `These are the first ${count(MAX_SHOWN, "XCom")}. An instance's own are on its page.`),
        )
      : empty("No XComs", "What a task returns, or prints last, appears here."),
  );
}

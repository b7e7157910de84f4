// What a human-in-the-loop operator asks: its text, its options and its params.

import { h } from "../lib/dom.js";
import { time } from "../lib/time.js";
import { checkbox, radios } from "../parts/dialog.js";
import { notice } from "../parts/notices.js";
import { paramFields } from "./params-form.js";

export function questionText({ subject, body, problem, users, until }) {
  return [
    h("div", h("strong", subject)),
    body.trim() && h("div.lines", body.trim()),
    users.length > 0 && h("div.muted", `For ${users.join(", ")}`),
    until && h("div.muted", "It waits until ", time(until)),
    problem && notice("error", problem),
  ];
}

/** A param with no type gets the field of its default, so that nobody must put text in quotes. */
function withType(rules, value) {
  if (value === undefined || value === null) return { type: ["string", "null"], ...rules };
  const type = JSON.isRawJSON?.(value) ? "number" : typeof value;
  return type === "object" ? rules : { type, ...rules };
}

export function questionForm(question) {
  const { options, multiple, rules, values } = question;
  const defaults = question.defaults ?? [];
  const typed = Object.entries(rules).map(([name, each]) => [name, withType(each, values[name])]);
  const [params] = paramFields({ properties: Object.fromEntries(typed) }, values);
  const one = { option: options.length === 1 ? options[0] : defaults[0] };
  const boxes = options.map((option) => ({ option, isChosen: defaults.includes(option) }));
  const chosen = () => (multiple ? boxes.filter((box) => box.isChosen) : [one]).flatMap((it) => it.option ?? []);

  function optionFields() {
    const pairs = options.map((option) => [option, option]);
    if (!multiple) return radios(one, "option", "Option", pairs);
    const checks = boxes.map((box) => checkbox(box, "isChosen", box.option));
    return h("fieldset", h("legend", "Options"), checks);
  }

  return {
    view: () => ({
      body: [questionText(question), optionFields(), params.map((param) => param.view())],
      action: "Send",
      isReady: chosen().length > 0,
    }),
    read() {
      const typedIn = Object.fromEntries(params.map((param) => [param.name, param.read()]));
      return { data: { chosen_options: chosen(), params_input: typedIn } };
    },
  };
}

// JSON that users wrote. Numbers keep their digits, which JavaScript's own would round beyond 2^53.

export function parseExactly(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value,
  );
}

export const indented = (value) => JSON.stringify(value, null, 2);

/** What was typed as a run's conf. */
export function parseConf(text) {
  let conf;
  try {
    conf = parseExactly(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The conf is not JSON: ${error.message}`);
  }
  if (conf?.constructor !== Object) throw new Error('The conf must be a JSON object, such as {"region": "jp"}.');
  return conf;
}

/** For `load`: an answer in which one field holds a user's JSON. */
export const exactIn = (field) => (text) => ({ ...JSON.parse(text), [field]: parseExactly(text)[field] });

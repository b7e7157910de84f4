// JSON that users wrote. Numbers keep their digits, which JavaScript's own would round beyond 2^53.

export function parseExactly(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value,
  );
}

export const indented = (value) => JSON.stringify(value, null, 2);

// The last string of a text that was cut has no closing quote, and may end in half an escape.
const TOKEN = /"[^"\\]*(?:\\(?:u[\da-f]{4}|[^u])[^"\\]*)*(?:(")|(\\[^]*)|$)|\{\s*\}|\[\s*\]|[^\s"{}[\],:]+|\S/gi;
const MAX_DEPTH = 40;

/**
 * Lays out JSON, or the start of it, for people to read. Parsing it would move the keys that look like numbers.
 * A string's line breaks become real ones, and a string that stands alone loses its quotes.
 */
export function readable(json) {
  const parts = [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_DEPTH))}`;
  for (const [token, closing, cut = ""] of json.matchAll(TOKEN)) {
    if (token[0] === '"') {
      const text = JSON.parse(closing ? token : `${token.slice(0, token.length - cut.length)}"`);
      if (depth === 0) return text || token;
      const lines = text.split(/\r?\n/).map((line) => JSON.stringify(line).slice(1, -1));
      parts.push(`"${lines.join(`${newLine()}  `)}${closing ?? ""}`);
    } else if (token === "{" || token === "[") {
      depth++;
      parts.push(token, newLine());
    } else if (token === "}" || token === "]") {
      depth--;
      parts.push(newLine(), token);
    } else {
      parts.push(token, token === "," ? newLine() : token === ":" ? " " : "");
    }
  }
  return parts.join("");
}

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

/** The text of the object that is a field of this one. */
function textOf(field, json) {
  let [depth, key, start] = [0, "", null];
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    if (depth === 1 && token[0] === '"') key = token;
    if (token === "{" && depth === 1 && key === `"${field}"`) start = index;
    if (token === "{" || token === "[") depth++;
    if ((token === "}" || token === "]") && --depth === 1 && start !== null) return json.slice(start, index + 1);
  }
  return "{}";
}

/** For `load`: an answer in which one field holds a user's object. `asWritten` has its keys in their order. */
export function exactIn(field) {
  return (text) => {
    const asWritten = textOf(field, text);
    return { ...JSON.parse(text), [field]: parseExactly(asWritten), asWritten };
  };
}

/** What a person has typed as data, which may be nothing. */
export function parseData(text) {
  try {
    return parseExactly(text.trim() || "null");
  } catch (error) {
    throw new Error(`The data is not JSON. Text needs double quotes. ${error.message}`);
  }
}

// Numbers, schedules and ids in words.

const WEEKDAYS = ["Sundays", "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"];

export const number = (amount) => amount.toLocaleString("en");
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const spaced = (name) => name.replaceAll("_", " ");
export const includes = (text, part) => text.toLowerCase().includes(part.toLowerCase());

/** Messages begin in lower case. One that begins with a name stays as it is. */
export const sentence = (text) => text.replace(/^(?!kubedag)[a-z](?=[a-z]*(?: |$))/, (letter) => letter.toUpperCase());

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** Only the crons that can be put shortly and exactly. The others stay as they are. */
export function scheduleInWords({ schedule, assets }) {
  if (!schedule)
    return assets.length ? `On ${assets.length === 1 ? assets[0] : count(assets.length, "asset")}` : "Manual";
  if (schedule.startsWith("@")) return sentence(schedule.slice(1));
  if (/^[\d.dhms]+$/.test(schedule)) return `Every ${schedule}${/\d$/.test(schedule) ? "s" : ""}`;
  const [, step] = schedule.match(/^\*\/(\d+) \* \* \* \*$/) ?? [];
  if (step > 1 && 60 % step === 0) return `Every ${step} minutes`;
  const [, minute, hour, weekday] = schedule.match(/^(\d+) (\d+|\*) \* \* ([0-7*]|1-5)$/) ?? [];
  if (!minute || (hour === "*" && weekday !== "*")) return schedule;
  if (hour === "*") return `Hourly at :${minute.padStart(2, "0")}`;
  const days = { "*": "Daily", "1-5": "Weekdays" }[weekday] ?? WEEKDAYS[weekday];
  return `${days} at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
}

/** Hooks and the fetch of the code are tasks that the Dag does not list. */
export const isHelper = (task) => task.role !== "task";

/** Of a task or an attempt. A helper's id is OWNER:EVENT:POSITION. */
export function taskName(task) {
  const index = task.map_index >= 0 ? ` [${task.map_index}]` : "";
  if (!isHelper(task)) return task.task_id + index;
  const [owner, event, position] = task.task_id.split(":");
  return `${owner ? `${owner}${index} › ` : ""}${spaced(event)}${position > 1 ? ` (${position})` : ""}`;
}

// Times and durations as people read them.

import { h } from "./dom.js";
import { preference } from "./preferences.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const formats = new Map();
let dagZone = null;

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function useDagZone(zone) {
  dagZone = zone;
}

/** Unless the user chooses otherwise, a Dag's times are in its own zone, where a logical date is the day meant. */
export const defaultZone = () => dagZone ?? "UTC";

function format(moment, locale, options) {
  const timeZone = { local: localZone, utc: "UTC" }[preference("zone")] ?? defaultZone();
  const key = JSON.stringify([locale, timeZone, options]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { ...options, timeZone }));
  return formats.get(key).format(new Date(moment));
}

// Swedish writes dates as ISO 8601 does.
export const day = (moment) => format(moment, "sv", { dateStyle: "short" });
export const clock = (moment) => format(moment, "sv", { timeStyle: "medium" });
export const monthAndDay = (moment) => format(moment, "en", { month: "short", day: "numeric" });
export const dayAndTime = (moment) => `${day(moment)} ${clock(moment).replace(/:00$/, "")}`;

export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const first = UNITS.findIndex(([, size]) => whole >= size);
  const [[unit, size], [smallUnit, smallSize] = []] = UNITS.slice(first);
  const rest = Math.floor((whole % size) / smallSize);
  return `${Math.floor(whole / size)}${unit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

export function secondsBetween(start, end) {
  return start ? Math.max(0, ((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000) : null;
}

/** The time that a run, a task or an attempt has spent working; so far, if it has not ended. */
export function secondsOf(it) {
  if (!it.started_at || it.ended_at || it.state === "queued") return it.duration;
  return Math.max(0, secondsBetween(it.started_at) - it.idle);
}
export const durationOf = (it) => duration(secondsOf(it));

function relative(moment) {
  const seconds = (Date.parse(moment) - Date.now()) / 1000;
  if (seconds <= 0 && seconds > -60) return "just now";
  const [unit, size] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? UNITS.at(-1);
  const amount = `${Math.round(Math.abs(seconds) / size)}${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

export const time = (moment) => moment && h("time", { datetime: moment, title: relative(moment) }, dayAndTime(moment));
export const fromNow = (moment) =>
  moment && h("time", { datetime: moment, title: dayAndTime(moment) }, relative(moment));

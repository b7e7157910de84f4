// Maps moments to places along the Gantt chart. Long idle stretches, as before a clear, are cut short.

const MIN_CUT_MS = 30_000;
const CUT_SHARE = 0.05;
const STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const TICKS = 7;

/** `spans` are [start, end] in milliseconds. Places are from 0 to 1. */
export function timeAxis(spans) {
  const merge = (gap) => {
    const merged = [];
    for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
      const last = merged.at(-1);
      if (last && start - last.end <= gap) last.end = Math.max(last.end, end);
      else merged.push({ start, end });
    }
    return merged;
  };
  const lengthOf = (parts) => parts.reduce((sum, part) => sum + part.end - part.start, 0) || 1;
  const stretches = merge(Math.max(MIN_CUT_MS, lengthOf(merge(0))));
  const busy = lengthOf(stretches);
  const total = busy * (1 + CUT_SHARE * (stretches.length - 1));
  let offset = 0;
  for (const stretch of stretches) {
    stretch.offset = offset;
    offset += stretch.end - stretch.start + busy * CUT_SHARE;
  }

  function place(moment) {
    const stretch = stretches.findLast((each) => each.start <= moment) ?? stretches[0];
    return (stretch.offset + moment - stretch.start) / total;
  }

  const wanted = total / TICKS / 1000;
  const step = 1000 * (STEPS.find((each) => each >= wanted) ?? Math.ceil(wanted / 86400) * 86400);
  const ticks = [];
  for (const { start, end } of stretches) {
    for (let moment = start; moment <= end; moment += step) {
      const tick = { moment, place: place(moment), since: moment - start };
      if (!ticks.length || tick.place - ticks.at(-1).place > 0.05) ticks.push(tick);
    }
  }
  const cuts = stretches.slice(1).map((stretch, index) => [place(stretches[index].end), place(stretch.start)]);
  return { place, ticks, cuts };
}

// Asks the server to say when something has changed, and then has the screen's data loaded again.

import { request, withQuery } from "./api.js";
import { holdLoadsUntil, refresh } from "./data.js";
import { change, keep } from "./screen.js";

const REST_MS = 700;
const RETRY_MS = 2000;

export const connection = { isLost: false };

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A browser has six connections to a host, so hidden tabs must not hold any. */
function whileVisible(signal) {
  const hidden = new AbortController();
  const until = AbortSignal.any([signal, hidden.signal]);
  document.addEventListener("visibilitychange", () => document.hidden && hidden.abort(), { signal: until });
  return { signal: until, release: () => hidden.abort() };
}

async function untilVisible() {
  if (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** A GET that the server may hold open. Null if the tab was hidden meanwhile. */
export async function longPoll(path, signal) {
  await untilVisible();
  const visit = whileVisible(signal);
  try {
    return await request("GET", path, { signal: visit.signal });
  } catch (error) {
    if (visit.signal.aborted && !signal.aborted) return null;
    throw error;
  } finally {
    visit.release();
  }
}

export function follow(scope) {
  keep(`follow ${JSON.stringify(scope)}`, () => {
    const abort = new AbortController();
    watch(scope, abort.signal);
    return { dispose: () => abort.abort() };
  });
}

async function watch(scope, signal) {
  const path = (since) => withQuery("/api/v1/changes", { ...scope, since });
  // The revision is taken before the data, so that no change can fall between the two.
  const first = request("GET", path(), { signal }).catch(() => null);
  holdLoadsUntil(first);
  let revision = (await first)?.revision;
  while (!signal.aborted) {
    try {
      const answer = await longPoll(path(revision), signal);
      if (!answer) continue;
      revision = answer.revision;
      change(connection, { isLost: false });
      // Also when the poll merely timed out: nothing announces an edit of a ConfigMap or a Secret.
      await refresh();
      await sleep(REST_MS);
    } catch (error) {
      if (signal.aborted) return;
      revision = undefined;
      change(connection, { isLost: error.isTransient });
      await sleep(RETRY_MS);
    }
  }
}

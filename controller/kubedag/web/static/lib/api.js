// Requests to the HTTP API, and the token that they carry.

import { change } from "./screen.js";

const TOKEN = "kubedag.token";

/** `refusal` says why the user has to sign in. */
export const access = { refusal: null };

export class Failure extends Error {
  /** `status` is 0 when the server did not answer. */
  constructor(status, message, reason) {
    super(message);
    Object.assign(this, { status, reason });
  }

  get isTransient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export const requestText = (method, path, options) => respond(method, path, (response) => response.text(), options);

/** `read` takes the body of an answer that is no refusal. */
export async function respond(method, path, read, { body, signal } = {}) {
  // Only a request with this header may use the session's cookie.
  const headers = { "X-Kubedag-Page": "1" };
  if (token()) headers.Authorization = `Bearer ${token()}`;
  if (body) headers["Content-Type"] = "application/json";
  let response, text;
  try {
    response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) });
    if (response.ok) return await read(response);
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Failure(0, "The server does not answer.");
  }
  const isOurs = response.headers.get("Content-Type")?.includes("json");
  const refusal = isOurs ? JSON.parse(text) : {};
  const message = refusal.message || `The server answered ${response.status}.`;
  if (response.status === 401 && !access.refusal) change(access, { refusal: message });
  throw new Failure(response.status, message, refusal.reason);
}

export async function request(method, path, options) {
  return JSON.parse((await requestText(method, path, options)) || "null");
}

export async function signIn(secret) {
  const signedIn = await request("POST", "/api/v1/session", { body: { secret } });
  forgetToken();
  (signedIn.may_remember ? localStorage : sessionStorage).setItem(TOKEN, signedIn.token);
  change(access, { refusal: null });
}

/** `kubedag ui` opens the pages with a code after the #. */
export async function signInFromLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", location.pathname + location.search);
  // A spent code does no harm while an earlier token is still good.
  await signIn(code).catch((failure) => change(access, { refusal: token() ? null : failure.message }));
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** A list gives its name once for each of its values. */
export function withQuery(path, query) {
  const pairs = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== undefined && value !== null && value !== "");
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const namespaceApi = (namespace) => `/api/v1/namespaces/${encodeURIComponent(namespace)}`;
export const dagApi = ({ namespace, dag }) => `${namespaceApi(namespace)}/dags/${encodeURIComponent(dag)}`;
export const runApi = (place) => `${dagApi(place)}/runs/${encodeURIComponent(runInApi(place.run))}`;

/** Links say NAME~ID, since a name can be used again. The API wants ~ID. */
export const runInApi = (run) => run?.replace(/^.*(?=~\d+$)/, "");

export function taskApi(place, part = "", query = {}) {
  return withQuery(`${runApi(place)}/tasks/${encodeURIComponent(place.task)}${part}`, {
    map_index: place.mapIndex,
    ...query,
  });
}

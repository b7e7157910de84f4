// Sign-in at the OIDC provider. The tab keeps the link that was opened, so no address ever says where to go next.

import { access, forgetToken, request } from "./api.js";
import { prefer, preference } from "./preferences.js";
import { change } from "./screen.js";

const CALLBACK = "/sso/callback";
const UNDER_WAY = "kubedag.sso";

/** Where the provider sends users back to. Empty if there is no provider. */
export const ssoOrigin = document.getElementById("app").dataset.sso;

export const currentLink = () => location.pathname + location.search + location.hash;

export async function startSso() {
  const body = { asks_again: preference("signed-out") === "true" };
  const { url, flow } = await request("POST", "/api/v1/sso/start", { body });
  sessionStorage.setItem(UNDER_WAY, JSON.stringify({ flow, link: currentLink() }));
  location.assign(url);
}

export async function finishSso() {
  if (location.pathname !== CALLBACK) return;
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  const { flow = "", link = "/" } = JSON.parse(sessionStorage.getItem(UNDER_WAY)) ?? {};
  sessionStorage.removeItem(UNDER_WAY);
  history.replaceState(null, "", location.origin + link);
  try {
    await request("POST", "/api/v1/sso/finish", { body: { flow, answer } });
    forgetToken();
    prefer("signed-out", false);
  } catch (failure) {
    // The back button can replay an answer. That is no reason to hide the pages from someone who is signed in.
    const isSignedIn = !flow && (await request("GET", "/api/v1/session").catch(() => null));
    change(access, { refusal: isSignedIn ? null : failure.message });
  }
}

/** The provider keeps its own session, so the next sign-in has it ask who is there. */
export async function endSso() {
  if (ssoOrigin !== location.origin) return;
  await request("DELETE", "/api/v1/sso/session");
  prefer("signed-out", true);
}

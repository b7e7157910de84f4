// Shown in place of any page while the API does not know who is asking. The address stays, so a shared link survives.

import { access, signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { change, keep, setTitle } from "../lib/screen.js";
import { currentLink, ssoOrigin, startSso } from "../lib/sso.js";
import { sentence } from "../lib/words.js";
import { button } from "../parts/controls.js";
import { field } from "../parts/dialog.js";
import { notice } from "../parts/notices.js";
import { logo } from "../parts/top-bar.js";

const showFailure = (failure) => change(access, { refusal: failure.message });

function singleSignOn() {
  if (ssoOrigin !== location.origin)
    return h("p", "Single sign-on works at ", h("a", { href: ssoOrigin + currentLink() }, ssoOrigin), ".");
  return button("Sign in with SSO", () => startSso().catch(showFailure), { "data-look": "primary", autofocus: true });
}

export function signInPage() {
  setTitle("Sign in");
  const form = keep("sign in", () => ({ token: "" }));

  function onsubmit(event) {
    event.preventDefault();
    signIn(form.token.trim()).catch(showFailure);
  }

  const isOnlyWay = ssoOrigin !== location.origin;
  const withToken = [
    h("p", "Run ", h("code", "kubedag ui"), " to open these pages signed in, or paste a token."),
    field(form, "token", "Kubernetes token", { type: "password", required: true, autofocus: isOnlyWay }),
    button("Sign in", null, { type: "submit", "data-look": isOnlyWay && "primary" }),
  ];

  return h(
    "main.sign-in",
    h(
      "form.card",
      { onsubmit },
      h("h1.brand", logo(), "Sign in to kubedag"),
      h("div", { role: "alert" }, notice("info", sentence(access.refusal))),
      ssoOrigin ? singleSignOn() : null,
      isOnlyWay ? withToken : h("details", h("summary", "Use a token instead"), h("div.stack", withToken)),
    ),
  );
}

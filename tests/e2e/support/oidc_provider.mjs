// A real OIDC provider, which insists on PKCE, the client's secret and its redirect address. See oidc.py.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const settings = JSON.parse(process.argv[2]);
const { default: Provider } = await import(settings.library);
const accounts = () => JSON.parse(readFileSync("accounts.json"));
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(settings.issuer, {
  clients: [{ ...settings.client, grant_types: ["authorization_code", "refresh_token"] }],
  jwks: { keys: [key] },
  cookies: { keys: [randomUUID()] },
  claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups"] },
  conformIdTokenClaims: settings.keepsTokensSmall,
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  ttl: { IdToken: settings.tokenSeconds },
  findAccount: (_, sub) => accounts()[sub] && { accountId: sub, claims: () => ({ sub, ...accounts()[sub] }) },
});

// The library's own form loads a font from the internet.
async function logIn(request, response) {
  const accountId = new URL(request.url, settings.issuer).searchParams.get("login");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<link rel=icon href="data:,"><form><input name=login aria-label=Login><button>Go</button>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = accounts()[accountId]
    ? { login: { accountId }, consent: { grantId: await grant.save() } }
    : { error: "access_denied", error_description: `<b>${accountId}</b> is unknown` };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
const { hostname, port } = new URL(settings.issuer);
createServer({ cert: readFileSync("crt"), key: readFileSync("key") }, (request, response) =>
  (request.url.startsWith("/interaction/") ? logIn : serve)(request, response),
).listen(port, hostname, () => console.log("listening"));

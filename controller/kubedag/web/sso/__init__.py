"""Sign-in with OIDC. The pages drive it, so that a link and a sign-in under way stay with their tab."""

CALLBACK = "/sso/callback"

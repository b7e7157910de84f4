"""A real OIDC provider, the certified oidc-provider from npm, with a private CA."""

import contextlib
import json
import subprocess
from pathlib import Path

from tests.web.sso import CLIENT_ID, CLIENT_SECRET, self_signed

from .environment import free_port
from .programs import TOOLS

_LIBRARY = TOOLS / "oidc-provider/node_modules/oidc-provider/lib/index.js"


class OidcProvider:
    def __init__(self, folder: Path, host="127.0.0.1"):
        self.issuer = f"https://{host}:{free_port()}"
        self.ca = self_signed(folder, host)
        self._folder, self._accounts = folder, {}

    def set_account(self, name, groups=()):
        self._accounts[name] = {"email": f"{name}@example.com", "email_verified": True, "groups": list(groups)}
        self._save()

    def remove_account(self, name):
        del self._accounts[name]
        self._save()

    def _save(self):
        (draft := self._folder / "draft").write_text(json.dumps(self._accounts))
        draft.replace(self._folder / "accounts.json")

    @contextlib.contextmanager
    def running(self, site, token_seconds=3600, keeps_tokens_small=True):
        """Each time with a new signing key. With small tokens, the email and the groups come from userinfo."""
        assert _LIBRARY.exists(), "oidc-provider is missing: run tests/e2e/install-packages"
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "redirect_uris": [f"{site}/sso/callback"]}
        settings = {"library": str(_LIBRARY), "issuer": self.issuer, "client": client}
        settings |= {"tokenSeconds": token_seconds, "keepsTokensSmall": keeps_tokens_small}
        command = ["node", Path(__file__).with_name("oidc_provider.mjs"), json.dumps(settings)]
        with subprocess.Popen(command, cwd=self._folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert "listening\n" in server.stdout, "oidc-provider did not start"
                yield self
            finally:
                server.kill()

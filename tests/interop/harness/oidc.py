"""A real OpenID Connect provider: see `providers/oidc.mjs`."""

from urllib.parse import quote_plus

import httpx

from harness.processes import PATIENCE, Process, node

# The audience of a token for which no `resource` was named.
AUDIENCE = "urn:a2a:gateway"
OPAQUE_AUDIENCE = "urn:a2a:opaque"


class Provider(Process):
    """Issues tokens to `clients` by the client-credentials grant."""

    def __init__(self, *clients):
        super().__init__(node("providers/oidc.mjs", *clients, environment="oidc"))

    def __enter__(self):
        try:
            self.issuer = self.expect(r"^issuer (\S+)")
        except BaseException:
            self.__exit__()
            raise
        self.token_url = f"{self.issuer}/token"
        self.introspection_url = f"{self.token_url}/introspection"
        return self

    @staticmethod
    def secret(client):
        return f"{client} secret/+"

    def post(self, url, client, **form):
        login = (client, quote_plus(self.secret(client)))
        return httpx.post(url, data=form, auth=login, timeout=PATIENCE).raise_for_status()

    def token(self, client, url=None, **form):
        """An access token. `form` may name a `scope` and a `resource`."""
        reply = self.post(url or self.token_url, client, grant_type="client_credentials", **form)
        return reply.json()["access_token"]

    def revoke(self, client, token):
        self.post(f"{self.token_url}/revocation", client, token=token)

    def rotate(self, algorithm="RS256"):
        """Signs with a new key from now on, and withdraws the old one."""
        print(algorithm, file=self.child.stdin, flush=True)
        self.expect(r"^rotated (\w+)")

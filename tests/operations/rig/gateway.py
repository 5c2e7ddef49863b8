"""A gateway as its operator and its clients reach it."""

import ssl
import uuid

import httpx
from prometheus_client.parser import text_string_to_metric_families

from harness.gateway import BINARY
from harness.processes import PATIENCE, Process

ADMIN_TOKEN = "the-operators-token"

# Shared, since each client would otherwise take a while to load the system's certificates.
TLS_CONTEXT = ssl.create_default_context()


class Gateway(Process):
    """Serves `agents`, a map from name to URL. Its log goes to the file `self.log`."""

    def __init__(
        self, folder, agents, settings="", port=0, admin_port=0, store=None, **environment
    ):
        config, self.log = folder / "gateway.toml", folder / "gateway.log"
        lines = ['[push]\nallow = ["127.0.0.1"]', settings]
        lines += [f'[agents.{name}]\nurl = "{url}"' for name, url in agents.items()]
        config.write_text("\n".join(lines))
        variables = [f"{name}={value}" for name, value in environment.items()]
        ports = ["--listen", f"127.0.0.1:{port}", "--admin-listen", f"127.0.0.1:{admin_port}"]
        store = store or folder / "gateway.db"
        serve = [BINARY, "serve", "--config", config, "--store", store, *ports]
        super().__init__(["sh", "-c", 'exec env "$@" 2>"$0"', self.log, *variables, *serve])

    def __enter__(self):
        try:
            self.url = self.expect(r"listening on (\S+)")
            self.admin_url = self.expect(r"admin on (\S+)")
        except BaseException:
            self.__exit__()
            raise
        self.client = http_client(self.url)
        self.admin = http_client(self.admin_url, Authorization=f"Bearer {ADMIN_TOKEN}")
        return self

    def __exit__(self, *_):
        super().__exit__()
        print(self.log.read_text())

    def send(self, *parts, agent="echo", headers=None, ids=None, **configuration):
        """Sends text and other parts over HTTP+JSON, and returns the task."""
        body = {"message": message(*parts) | (ids or {}), "configuration": configuration}
        answer = self.client.post(f"/{agent}/message:send", json=body, headers=headers)
        return answer.raise_for_status().json()["task"]

    def api(self, path, **query):
        return self.admin.get(f"/api/{path}", params=query).raise_for_status().json()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or `None` if there are none."""
        families = text_string_to_metric_families(self.admin.get("/metrics").text)
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


def http_client(url, **headers):
    return httpx.Client(base_url=url, timeout=PATIENCE, headers=headers, verify=TLS_CONTEXT)


def message(*parts):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts}

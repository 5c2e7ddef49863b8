"""One interface to every SDK's client. Scenarios read and write the JSON of A2A 1.0."""

import itertools
import json
import queue

from harness import legacy
from harness.peers import Feature
from harness.processes import Process, take


class CallError(Exception):
    """The SDK raised an error. `kind` is its class, or the code that the SDK shows instead."""

    def __init__(self, kind, message):
        super().__init__(f"{kind}: {message}")
        self.kind = kind


class Driver(Process):
    """A program from `clients/`; `clients/driver.py` describes its lines."""

    def __init__(self, command):
        self._ids = itertools.count()
        self._replies = {}
        super().__init__(command)

    def on_line(self, line):
        if line is None:
            for replies in list(self._replies.values()):
                replies.put(None)
        else:
            reply = json.loads(line)
            self._replies[reply["id"]].put(reply)

    def call(self, **request):
        """Sends the request now, and returns an iterator over its results."""
        request["id"] = next(self._ids)
        replies = self._replies[request["id"]] = queue.Queue()
        print(json.dumps(request), file=self.child.stdin, flush=True)

        def results():
            while "result" in (reply := take(replies, f"an answer to {request}")):
                yield reply["result"]
            if "error" in reply:
                raise CallError(reply["error"], reply["message"])

        return results()


class Client:
    """An SDK's client on one binding, pointed at one agent's URL."""

    def __init__(self, driver, peer, url):
        self.driver, self.peer, self.url = driver, peer, url

    def send(self, message, **configuration):
        return self._unary("send", message=message, configuration=configuration)

    def stream(self, message):
        return self._events("stream", message=message, configuration={})

    def subscribe(self, task_id):
        return self._events("subscribe", id=task_id)

    def get(self, task_id, **options):
        return self._unary("get", id=task_id, **options)

    def list(self, **filters):
        return self._unary("list", **filters)

    def cancel(self, task_id):
        return self._unary("cancel", id=task_id)

    def set_push(self, config):
        return self._unary("set_push", **config)

    def get_push(self, task_id, config_id):
        return self._unary("get_push", taskId=task_id, id=config_id)

    def list_push(self, task_id):
        return self._unary("list_push", taskId=task_id).get("configs", [])

    def delete_push(self, task_id, config_id):
        self._unary("delete_push", taskId=task_id, id=config_id)

    def _events(self, operation, **params):
        events = self._call(operation, **params)
        return legacy.infer_append(events) if Feature.APPEND_FLAG in self.peer.lacks else events

    def _unary(self, operation, **params):
        [result] = self._call(operation, **params)
        return result

    def _call(self, operation, **params):
        if self.peer.is_legacy:
            params = legacy.write_params(operation, params)
        results = self.driver.call(
            url=self.url, binding=self.peer.protocol_binding, operation=operation, params=params
        )
        if self.peer.is_legacy:
            return (legacy.read_result(operation, result) for result in results)
        return results

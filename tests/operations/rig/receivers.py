"""Loopback servers that take what a gateway sends out: notifications and spans."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service_grpc


class Receiver:
    """Answers every POST with `self.status`."""

    def __init__(self):
        self.status = 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.take(self.path, self.headers, body)
                self.send_response(receiver.status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def take(self, path, headers, body):
        pass

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class Span:
    def __init__(self, span, resource, headers):
        self.proto, self.name, self.headers = span, span.name, headers
        self.trace, self.id = span.trace_id.hex(), span.span_id.hex()
        self.parent = span.parent_span_id.hex()
        self.resource, self.attributes = texts(resource.attributes), texts(span.attributes)
        self.service = self.resource["service.name"]


def texts(attributes):
    return {attribute.key: attribute.value.string_value for attribute in attributes}


class Collector(Receiver, service_grpc.TraceServiceServicer):
    """An OTLP receiver on the official protobuf package, over HTTP and gRPC."""

    def __init__(self):
        super().__init__()
        self.spans = []
        self.grpc = grpc.server(ThreadPoolExecutor(2))
        service_grpc.add_TraceServiceServicer_to_server(self, self.grpc)
        self.grpc_url = f"http://127.0.0.1:{self.grpc.add_insecure_port('127.0.0.1:0')}"
        self.grpc.start()

    def __exit__(self, *_):
        self.grpc.stop(None).wait()
        super().__exit__()

    def take(self, path, headers, body):
        assert (path, headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        self.keep(service.ExportTraceServiceRequest.FromString(body), headers)

    def Export(self, request, context):
        self.keep(request, dict(context.invocation_metadata()))
        return service.ExportTraceServiceResponse()

    def keep(self, request, headers):
        for group in request.resource_spans:
            for scope in group.scope_spans:
                self.spans += [Span(span, group.resource, headers) for span in scope.spans]

    def find(self, **fields):
        """A span whose fields are these."""
        spans = list(self.spans)
        return next((span for span in spans if fields.items() <= vars(span).items()), None)

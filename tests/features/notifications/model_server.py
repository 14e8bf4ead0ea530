"""A server that speaks as much of the OpenAI chat protocol as the classifier uses."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ModelServer(ThreadingHTTPServer):
    """Answers `content` with `status`, once `answering` is set."""

    request_queue_size = 64

    def __init__(self, content='{"topics": []}', status=200, knows_schemas=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.content, self.status, self.knows_schemas = content, status, knows_schemas
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.answering = [], threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append(request | {"authorization": self.headers["Authorization"]})
        model.answering.wait()
        status = model.status if self.path == "/v1/chat/completions" else 404
        if "response_format" in request and not model.knows_schemas:
            status = 400
        message = {"role": "assistant", "content": model.content}
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass

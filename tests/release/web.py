"""A producer's HTTP request."""

import http.client
import json
from contextlib import closing


def ask(machine, path, body=None, *, token, headers=None):
    """GET, or POST a body. Return the status and the JSON, or None while nothing listens."""
    headers = {"Authorization": f"Bearer {token}", **(headers or {})}
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    with closing(http.client.HTTPConnection("127.0.0.1", machine.port, timeout=60)) as connection:
        try:
            connection.request(method, path, data, headers)
        except ConnectionRefusedError:
            return None
        response = connection.getresponse()
        return response.status, json.load(response)

"""A bare client of the Bot API."""

import http.client
import json
from contextlib import closing

import pytest

from relay.sandbox.telegram import OWNER
from relay.sandbox.telegram.refusals import Refusal


class Client:
    """Calls methods as one bot, in the owner's chat unless told otherwise."""

    def __init__(self, telegram, name):
        self.address = telegram.url.removeprefix("http://")
        self.bot = telegram.bots[name]

    def __getattr__(self, method):
        return lambda **params: self.call(method, {"chat_id": OWNER, **params})

    def call(self, method, params):
        uploads = {key: value for key, value in params.items() if isinstance(value, bytes)}
        body = b""
        for key, value in params.items():
            filename = '; filename="a.bin"' if key in uploads else ""
            head = f'--cut\r\nContent-Disposition: form-data; name="{key}"{filename}\r\n\r\n'
            text = value if isinstance(value, str | bytes) else json.dumps(value)
            body += head.encode() + (uploads[key] if filename else text.encode()) + b"\r\n"
        status, raw = self.request(f"/bot{self.bot.token}/{method}", body + b"--cut--\r\n")
        answer = json.loads(raw)
        if answer["ok"]:
            return answer["result"]
        assert answer["error_code"] == status
        raise Refusal(status, f"{status} {answer['description']}", **answer.get("parameters", {}))

    def request(self, path, body=None):
        with closing(http.client.HTTPConnection(self.address)) as connection:
            headers = {"Content-Type": "multipart/form-data; boundary=cut"}
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def post(self, text="hello", **params):
        return self.sendMessage(text=text, **params)["message_id"]

    def replace(self, message_id, data):
        media = {"type": "document", "media": "attach://new"}
        return self.editMessageMedia(message_id=message_id, media=media, new=data)["document"]

    def download(self, file_id):
        path = self.getFile(file_id=file_id)["file_path"]
        return self.request(f"/file/bot{self.bot.token}/{path}")[1]

    def heard(self, **params):
        return [update["message"].get("text") for update in self.getUpdates(**params)]

    def shown_pin(self):
        return self.getChat().get("pinned_message", {}).get("message_id")


def refused(description):
    return pytest.raises(Refusal, match=description)

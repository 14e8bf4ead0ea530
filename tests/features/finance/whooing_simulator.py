"""A strict Whooing on loopback. Like the real one, it reports its errors inside an HTTP 200."""

import json
import re
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEY = "__simulated-whooing-key"
SECTIONS = [
    {"section_id": "s1", "title": "우리집", "webhook_token": "1111-aaaa-2222-bbbb"},
    {"section_id": "s2", "title": "회사", "webhook_token": "3333-cccc-4444-dddd"},
]
CALLS_A_MINUTE = 20
LONGEST_PERIOD = 10_0000  # Ten years, as a difference of YYYYMMDD.
SHAPES = {
    "list": lambda amounts: [{"account_id": key, "money": n} for key, n in amounts.items()],
    "numbers": dict,
    "objects": lambda amounts: {key: {"money": str(n)} for key, n in amounts.items()},
    "without zeros": lambda amounts: {key: n for key, n in amounts.items() if n},
}
HANG_UP = None


def coded(code, results=None, message="", **wrong):
    reply = {"code": code, "message": message, "error_parameters": wrong, "rest_of_api": 99}
    return 200, json.dumps(reply | {"results": results or []}).encode()


class BadParameter(Exception):
    pass


class Whooing:
    def __init__(self):
        self.accounts = {
            kind: [] for kind in ("assets", "liabilities", "capital", "income", "expenses")
        }
        self.opening, self.entries, self.calls = {}, [], []
        self.shape = "numbers"
        # While it is set, the balance sheet shows only that many entries.
        self.visible = None
        # Calls left in this minute. A refusal stands for the rest of the minute passing.
        self.allowance = CALLS_A_MINUTE
        self._faults = []
        self.add("assets", "증권", type="group")
        self.add("income", "주식평가수익")
        self.add("expenses", "주식평가손실")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.whooing = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def webhook(self, section=0):
        return f"{self.url}/webhook/s/{SECTIONS[section]['webhook_token']}/"

    def add(self, kind, title, amount=0, **changes):
        account_id = f"x{len(self.opening) + 1}"
        dates = {"open_date": 20200101, "close_date": 29991231}
        account = {"account_id": account_id, "title": title, "type": "account"} | dates | changes
        self.accounts[kind].append(account)
        self.opening[account_id] = amount

    def fail(self, path, answer, *, acted=False, times=1):
        """Answer so when the path holds `path`, with or without having done what was asked."""
        self._faults += [(path, answer, acted)] * times

    def enter_by_hand(self, day, left, right, money):
        form = {"entry_date": day.replace("-", ""), "item": "by hand", "money": str(money)}
        self._enter(form, self._account(title=left), self._account(title=right))

    def booked(self):
        return [
            (e["date"], e["left"]["title"], e["right"]["title"], e["money"]) for e in self.entries
        ]

    def answer(self, verb, url, headers, body):
        self.calls.append(f"{verb} {urlsplit(url).path}")
        fault = next((fault for fault in self._faults if fault[0] in url), None)
        if fault is None:
            return self._serve(verb, url, headers, body)
        self._faults.remove(fault)
        if fault[2]:
            self._serve(verb, url, headers, body)
        return fault[1]

    def _serve(self, verb, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        is_form = headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
        form = dict(parse_qsl(body.decode())) if is_form else {}
        if verb == "POST" and self.url + path == self.webhook():
            try:
                self._enter(form, *(self._account(title=form[side]) for side in ("left", "right")))
            except (BadParameter, KeyError, ValueError):
                return 200, b"fail"
            return 200, b"done"
        if "X-API-KEY" not in headers or "," in unquote(path):
            return 403, b"<html>Forbidden</html>"
        if headers["X-API-KEY"] != KEY:
            return coded(405, message="token expired")
        if not self.allowance:
            self.allowance = CALLS_A_MINUTE
            return coded(429)
        self.allowance -= 1
        try:
            return coded(200, self._results(f"{verb} {path}", form if verb == "POST" else query))
        except (BadParameter, KeyError, ValueError) as error:
            return coded(400, message="bad parameter", **dict.fromkeys(error.args, "invalid"))

    def _results(self, call, fields):
        if call == "GET /api/sections.json":
            return SECTIONS
        if fields["section_id"] != "s1":
            raise BadParameter("section_id")
        if call == "GET /api/accounts.json":
            return self.accounts
        if report := re.fullmatch(r"GET /api/report/(assets|liabilities)\.json", call):
            day = _day(fields["end_date"])
            if not 0 <= day - _day(fields["start_date"]) <= LONGEST_PERIOD:
                raise BadParameter("start_date")
            if fields["rows_type"] != "none":
                raise BadParameter("rows_type")
            return {"aggregate": {report[1]: self._side(report[1], day)}}
        if call == "POST /api/entries.json":
            sides = (
                self._account(fields[f"{side}_account"], account_id=fields[f"{side}_account_id"])
                for side in "lr"
            )
            self._enter(fields, *sides)
            return [{"entry_id": len(self.entries)}]
        raise BadParameter

    def _account(self, kind=None, **match):
        found = [
            account
            for name, accounts in self.accounts.items()
            for account in accounts
            if kind in (None, name) and match.items() <= account.items()
        ]
        if len(found) != 1 or found[0]["type"] == "group":
            raise BadParameter
        return found[0]

    def _enter(self, form, left, right):
        day = _day(form["entry_date"])
        is_open = all(side["open_date"] <= day <= side["close_date"] for side in (left, right))
        if not (is_open and form["item"] and re.fullmatch("[1-9][0-9]*", form["money"])):
            raise BadParameter
        self.entries.append(
            {"date": day, "left": left, "right": right, "money": int(form["money"])}
        )

    def _side(self, kind, day):
        amounts = {
            account["account_id"]: self.opening[account["account_id"]]
            + sum(
                entry["money"] * ((entry["left"] is account) - (entry["right"] is account))
                for entry in self.entries[: self.visible]
                if entry["date"] <= day
            )
            for account in self.accounts[kind]
            if account["type"] != "group"
        }
        return {"total": sum(amounts.values()), "accounts": SHAPES[self.shape](amounts)}


def _day(text):
    datetime.strptime(f"{text}+0900", "%Y%m%d%z")
    if len(text) != 8:
        raise BadParameter
    return int(text)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        answer = self.server.whooing.answer(self.command, self.path, self.headers, body)
        if answer is not HANG_UP:
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

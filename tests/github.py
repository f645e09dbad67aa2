"""A stand-in for GitHub's API on a Unix socket, for the real `gh` to talk to."""

import json
import re
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from tempfile import TemporaryDirectory

from tests.user import need

ISSUE = "https://github.com/keras-team/keras/issues/20568"
OWN = "/repos/me/library/issues"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(f"{OWN}?"):
            return self.reply(self.server.issues)
        if self.path.endswith("/issues/20568"):
            return self.reply(self.server.issue)
        if self.path.endswith("/issues/comments/5"):
            return self.reply(self.server.comment)
        if self.path == "/user" and self.server.login.endswith("[bot]"):
            return self.reply({"message": "Resource not accessible by integration"}, 403)
        self.reply({"login": "me"} if self.path == "/user" else self.server.comments)

    def do_POST(self):
        sent = self.body()
        if self.server.refusal:
            return self.reply({"message": self.server.refusal[1]}, self.server.refusal[0])
        self.server.written.append(self.path)
        if self.path == OWN:
            number = len(self.server.issues) + 1
            issue = {"number": number, "state": "open", "user": {"login": self.server.login}}
            self.server.issues.append({**issue, "html_url": f"issue {number}", **sent})
            return self.reply(self.server.issues[-1])
        self.server.comments.append(
            {"id": len(self.server.comments), "user": {"login": self.server.login}}
        )
        self.save(self.server.comments[-1], sent)

    def do_PATCH(self):
        self.server.written.append(self.path)
        if re.fullmatch(rf"{OWN}/\d+", self.path):
            self.server.issues[int(self.path.rpartition("/")[2]) - 1].update(self.body())
            return self.reply({})
        self.save(self.server.comments[int(self.path.rpartition("/")[2])], self.body())

    def body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"]:
            chunk = self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]
            data += chunk
            if not chunk:
                break
        return json.loads(data)

    def save(self, comment, sent):
        comment.update(sent)
        self.reply({"html_url": f"{ISSUE}#issuecomment-{comment['id']}"})

    def reply(self, data, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *arguments):
        self.server.requests.append(self.command)


class Server(socketserver.ThreadingUnixStreamServer):
    refusal, login = None, "me"


@contextmanager
def serving(user):
    need("gh")
    with TemporaryDirectory() as short, Server(f"{short}/api", Api) as server:
        server.comments, server.requests, server.issues, server.written = [], [], [], []
        settings = user.write("../gh/config.yml", f"http_unix_socket: {server.server_address}\n")
        user.env.update(GH_CONFIG_DIR=str(settings.parent), GH_TOKEN="x", GH_NO_UPDATE_NOTIFIER="1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()

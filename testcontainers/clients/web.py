"""Python's HTTP server, which logs each request and answers with a description of it.

A request that has "refuse" in its URL or body gets 422. While the file `fault` holds a status, a
word and a Retry-After, each request that has the word gets that status. If there is a file
`server.pem`, it speaks TLS, and wants a client certificate from `ca.pem`.
"""

import json
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT, DELAY, DIRECTORY = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
LOCK = threading.Lock()
LOG = (DIRECTORY / "requests").open("a")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    active = 0

    def answer(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return
        with LOCK:
            Handler.active += 1
            active, arrived = Handler.active, time.time()
        time.sleep(DELAY)
        text = self.path + body.decode()
        fault = json.loads((DIRECTORY / "fault").read_text())
        is_faulty = fault is not None and fault["word"] in text
        status = fault["status"] if is_faulty else 422 if "refuse" in text else 200
        request = {"verb": self.command, "target": self.path, "body": body.decode()}
        headers = {name.lower(): value for name, value in self.headers.items()}
        details = {"headers": headers, "status": status, "active": active, "time": arrived}
        with LOCK:
            Handler.active -= 1
            print(json.dumps(request | details), file=LOG, flush=True)
        response = json.dumps(request).encode()
        self.send_response(status)
        if is_faulty and fault["retry_after"]:
            self.send_header("Retry-After", fault["retry_after"])
        self.send_header("Content-Length", str(len(response)))
        self.end_headers()
        self.wfile.write(response)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


with Server(("127.0.0.1", PORT), Handler) as server:
    if (DIRECTORY / "server.pem").exists():
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=DIRECTORY / "ca.pem")
        context.load_cert_chain(DIRECTORY / "server.pem")
        context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    print("listening", flush=True)
    server.serve_forever()

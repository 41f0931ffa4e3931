"""An HTTP server that asks for a password."""

import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def guarded_server(user, password, content, host="127.0.0.1"):
    """Gives its host and port. Every path has this content."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            allowed = self.headers["Authorization"] == "Basic " + b64encode(f"{user}:{password}".encode()).decode()
            self.send_response(200 if allowed else 401)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"{host}:{server.server_port}"
        finally:
            server.shutdown()

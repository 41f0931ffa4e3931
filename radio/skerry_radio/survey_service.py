"""A made-up survey's web service, on loopback, which is unreliable on purpose."""

import json
import random
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SOURCES_PER_FIELD = 3
FREQUENCIES = (150e6, 1.4e9, 5e9)
STAMP_SIZE = 16


class SurveyService:
    """Serves /fields/N, /sources/NAME/spectrum and /sources/NAME/stamp, and refuses a share of all requests."""

    def __init__(self, fields: int, failures: float) -> None:
        luck = random.Random(0)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                if luck.random() < failures:
                    self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
                elif (page := _page(self.path, fields)) is None:
                    self.send_error(HTTPStatus.NOT_FOUND)
                else:
                    self.send_response(HTTPStatus.OK)
                    self.end_headers()
                    self.wfile.write(page)

            def log_message(self, format: str, *args: object) -> None:
                """The flow logs the failures itself."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _page(path: str, fields: int) -> bytes | None:
    match path.split("/")[1:]:
        case ["fields", field] if field.isdecimal() and int(field) < fields:
            return json.dumps([f"F{field}-S{number}" for number in range(SOURCES_PER_FIELD)]).encode()
        case ["sources", name, "spectrum"]:
            sky = random.Random(name)
            flux, index = sky.uniform(0.1, 2), sky.uniform(-1, 0)
            return json.dumps([[hertz, flux * (hertz / 1e9) ** index] for hertz in FREQUENCIES]).encode()
        case ["sources", name, "stamp"]:
            width, middle = random.Random(name).uniform(2, 5), STAMP_SIZE / 2
            places = [(x - middle, y - middle) for y in range(STAMP_SIZE) for x in range(STAMP_SIZE)]
            pixels = bytes(round(255 * 0.5 ** ((x * x + y * y) / width**2)) for x, y in places)
            return f"P5 {STAMP_SIZE} {STAMP_SIZE} 255\n".encode() + pixels
    return None

"""A console on a home of its own, and ways to ask it without a browser."""

import http.client
import json
from dataclasses import dataclass
from pathlib import Path

from skerry_client import Client
from skerry_console.web.server import Console
from tests.cli.project import manifest


@dataclass
class Site:
    client: Client
    console: Console
    folder: Path

    def run(self, name, spec, **parameters):
        file = self.folder / f"{name}.yaml"
        file.write_text(manifest(spec, name))
        return self.client.run(file, parameters)[0]

    def submit(self, name, spec):
        assert self.json("POST", "/api/submit", manifest(spec, name)) == {"blocks": [name]}

    def ask(self, method, path, body=None, headers=None):
        """The status, the headers and the body. The path is sent exactly as it is given."""
        connection = http.client.HTTPConnection(self.console.origin.removeprefix("http://"), timeout=120)
        try:
            connection.request(method, path, body, self.signed if headers is None else headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def json(self, method, path, body=None):
        status, _, content = self.ask(method, path, body)
        assert status == 200, content
        return json.loads(content)

    @property
    def signed(self):
        return {"X-Skerry-Token": self.console.access.token}

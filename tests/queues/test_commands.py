"""What the processes of a command's stage report between them."""

import http.server
import threading

from skerry_engines import progress
from skerry_engines.commands import own_queue
from skerry_model.engine import CONFIG_FILE, EngineConfig, QueueLink, Report
from skerry_queues import connect


def test_each_reports_the_sum_of_all_so_far(tmp_path, monkeypatch):
    reports = []

    class Operator(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            reports.append(Report.model_validate_json(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    link = QueueLink(topic="t", partitions=1, streams=1, publishes=True)
    engine = EngineConfig(name="a", block="b", stage="s", instance="s", attempt=1, command=["sh"], queues={"q": link})
    (tmp_path / CONFIG_FILE).parent.mkdir()
    (tmp_path / CONFIG_FILE).write_text(engine.model_dump_json())
    connect({"SKERRY_QUEUES": str(tmp_path)}).create("t", 1)
    with http.server.HTTPServer(("127.0.0.1", 0), Operator) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(progress, "_LAST_FLUSH", 60)
        monkeypatch.setenv("SKERRY_QUEUES", str(tmp_path))
        monkeypatch.setenv("SKERRY_REPORT_URL", f"http://127.0.0.1:{server.server_port}")
        for number in range(3):
            with own_queue(tmp_path, "q", "publishes") as queue:
                queue.put(number)
        server.shutdown()
    assert reports[-1].counters["q.published"] == 3

"""The HTTP side of the two Python servers. Each request runs on a thread of its own.

GET /predict/MODEL/BATCH  runs the model on a batch of that size
GET /memory               the framework's own figures, in bytes
"""

import json
from collections.abc import Callable, Collection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(
    port: int,
    models: Collection[str],
    predict: Callable[[str, int], float],
    memory: Callable[[], object],
) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            match self.path.split("/")[1:]:
                case ["memory"]:
                    self.answer(memory())
                case ["predict", model, batch] if model in models and batch.isdecimal():
                    self.answer({"score": predict(model, int(batch))})
                case _:
                    self.send_error(404, f"try /memory or /predict/{next(iter(models))}/8")

        def answer(self, value: object) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()

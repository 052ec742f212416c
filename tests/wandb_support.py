import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


def records_of(folder):
    """The records of a run folder's offline W&B files, which are LevelDB logs after a header."""
    for file in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        content, position, payload = file.read_bytes(), HEADER, b""
        while position + HEADER <= len(content):
            if BLOCK - position % BLOCK < HEADER:
                position += BLOCK - position % BLOCK
                continue
            length, kind = int.from_bytes(content[position + 4 : position + 6], "little"), content[position + 6]
            payload += content[position + HEADER : position + HEADER + length]
            position += HEADER + length
            if kind in (1, 4):  # a whole record, or the last part of one
                yield Record.FromString(payload)
                payload = b""


class StandInServer(ThreadingHTTPServer):
    """As much of a W&B server as a run needs, on loopback. It keeps what it is sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def history(self):
        streams = (body.get("files", {}) for path, body in self.requests if path.endswith("file_stream"))
        return [
            json.loads(line) for files in streams for line in files.get("wandb-history.jsonl", {}).get("content", [])
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        raw = gzip.decompress(raw) if self.headers.get("Content-Encoding") == "gzip" else raw
        body = json.loads(raw) if raw.startswith(b"{") else {}
        self.server.requests.append((self.path, body))
        variables = body.get("variables") or {}
        project = {"id": "p", "name": "uavlit", "entity": {"id": "e", "name": "team"}}
        bucket = {"id": "b", "name": variables.get("name"), "displayName": "run", "project": project, "config": "{}"}
        data = {
            "viewer": {"id": "u", "entity": "team", "username": "pilot", "flags": "{}", "teams": {"edges": []}},
            "upsertBucket": {"bucket": bucket, "inserted": True},
            "createRunFiles": {"runID": "b", "uploadHeaders": [], "files": []},
            "serverInfo": {"features": []},
        }
        answer = json.dumps({"data": data} if self.path.endswith("graphql") else {}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *ignored):
        pass

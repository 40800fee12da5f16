#!/usr/bin/env python3
"""Puts the current ClickHouse engine, from chdb, behind as much of its HTTP interface as tests need."""

import argparse
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from chdb import session


class Engine:
    def __init__(self, folder: Path) -> None:
        self.session: Any = session.Session(str(folder / "data"))  # type: ignore[no-untyped-call]
        self.rows = folder / "rows"
        self.turn = threading.Lock()

    def answer(self, parameters: dict[str, str], body: bytes) -> bytes:
        with self.turn:
            if "database" in parameters:
                self.session.query(f"USE `{parameters['database']}`")
            if "query" in parameters:
                self.rows.write_bytes(body)
                sql = parameters["query"].replace(" FORMAT ", f" FROM INFILE '{self.rows}' FORMAT ")
            else:
                sql = body.decode()
            result = self.session.query(sql, parameters.get("default_format", "TabSeparated"))
            return b"" if result is None else bytes(result.bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    engine: Engine

    def body(self) -> bytes:
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(200, self.engine.answer({}, b"SELECT version()"))

    def do_POST(self) -> None:
        parameters, body = dict(parse_qsl(urlsplit(self.path).query)), self.body()
        try:
            self.reply(200, self.engine.answer(parameters, body))
        except RuntimeError as error:
            self.reply(500, str(error).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    Handler.engine = Engine(options.folder.resolve())
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()

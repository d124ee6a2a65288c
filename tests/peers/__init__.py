"""Runs the Node programs of this folder, whose commands become methods."""

import json
import select
import subprocess
from pathlib import Path

from tests.needs import missing, program

FOLDER = Path(__file__).parent


class Peer:
    def __init__(self, script):
        node = program("node")
        if not (FOLDER / "node_modules").is_dir():
            missing("the protocol peers are not installed: run `npm install --prefix tests/peers`")
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([node, FOLDER / script], stdin=pipe, stdout=pipe, bufsize=0)

    def __getattr__(self, command):
        def call(*arguments):
            self._process.stdin.write(json.dumps([command, *arguments], default=str).encode() + b"\n")
            line = b""
            while not line.startswith(b"="):
                assert select.select([self._process.stdout], [], [], 120)[0], "the peer does not answer"
                line = self._process.stdout.readline()
                assert line, "the peer has died"
            answer = json.loads(line[1:])
            assert "error" not in answer, answer["error"]
            return answer["result"]

        return call

    def kill(self):
        self._process.kill()
        self._process.communicate()

import json
import re
import signal
import subprocess
import sys

from tests.servers import PATIENCE, get, parse_metrics, until


def test_the_demo_finds_its_own_fault_and_stops_on_ctrl_c(tmp_path):
    shown = tmp_path / "shown.txt"
    command = [sys.executable, "-m", "monitor", "demo", "--listen", "127.0.0.1:0"]
    with shown.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as demo:
        try:
            until(lambda: "\nALERT" in shown.read_text() or demo.poll() is not None, 4 * PATIENCE)
            text = shown.read_text()
            assert re.search(r"FAULT +\S+ +(\w+) .*\nALERT +\S+ +\w+ on \1", text), text
            url = re.search(r"Open (\S+)", text)[1]
            until(lambda: json.loads(get(url + "api/events")[1]))  # an alert goes before the page is drawn
            metrics = parse_metrics(get(url + "metrics")[1])
            assert metrics["mainswatch_readings_total", "plant"] > 0
            assert metrics["mainswatch_readings_total", "loggers"] > 0
            demo.send_signal(signal.SIGINT)
            assert demo.wait(PATIENCE) == 0
        finally:
            demo.kill()
    assert "Traceback" not in shown.read_text()

import json
import signal
import time

from click.testing import CliRunner

from monitor.cli import main
from monitor.domain.times import HOUR, SECOND
from tests.runtime import district
from tests.runtime.district import LEARNED
from tests.servers import until

pytest_plugins = ["tests.servers"]


def mainswatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_site_learned_from_a_file_finds_a_fault_at_once_and_keeps_its_baseline_through_a_rename(
    tmp_path, daemon, mosquitto
):
    config = district.write_site(tmp_path, mosquitto.url)
    done = mainswatch("learn", config, district.write_export(tmp_path / "history.csv", 0, LEARNED))
    assert (done.exit_code, done.output.partition("quality none.\n")[2]) == (
        0,
        f"Learned from 384 rows of 6 meters, and saved that in {tmp_path / 'state'}.\n",
    )

    heard = mosquitto.subscribe("mainswatch/north/events")
    running = daemon(district.METERS, **district.config(mosquitto.url))
    running.wait_for_sources()
    assert running.metrics()["mainswatch_learned_ratio"] == 1

    def send(first, last, bias=0.0):
        mosquitto.publish(*district.messages(LEARNED + first, LEARNED + last, bias))
        end = (district.START + (LEARNED + last - 1) * HOUR) / SECOND
        until(lambda: running.metrics().get("mainswatch_row_timestamp_seconds") == end)

    send(48, 54)
    (tmp_path / "meters.csv").write_text(district.METERS.replace("F1,loggers", "G1,loggers"))
    began = time.time()
    running.process.send_signal(signal.SIGHUP)
    until(lambda: running.metrics()["mainswatch_config_last_reload_success_timestamp_seconds"] > began)
    send(54, 62, bias=8)
    assert 'tag="F1"' not in running.get("/metrics")[1]
    assert ("mainswatch_other_estimate", "F3") in running.metrics()
    assert json.loads(until(lambda: heard)[0].payload)["meters"][0] == "F2"

    assert "another mainswatch" in mainswatch("learn", config, tmp_path / "history.csv", "--replace").output
    assert mainswatch("export", config, "--out", tmp_path / "journal.csv").output.startswith(
        "Wrote 84 readings"
    )
    replayed = mainswatch("replay", tmp_path / "journal.csv", "--out", tmp_path / "out")
    assert "Replayed 14 rows of 6 meters, 1h apart" in replayed.output


def test_learning_overwrites_nothing_and_says_when_the_files_are_too_short(tmp_path):
    config = district.write_site(tmp_path, "mqtt://127.0.0.1")
    export = district.write_export(tmp_path / "history.csv", 0, 7 * 24)
    assert "That is 50% of `learn`" in mainswatch("learn", config, export).output
    first = (tmp_path / "state" / "checkpoint.db").read_bytes()
    again = mainswatch("learn", config, export)
    assert (again.exit_code, "--replace" in again.output) == (2, True)
    assert mainswatch("learn", config, export, "--replace").exit_code == 0
    assert [path.read_bytes() for path in (tmp_path / "state").glob("replaced-*")] == [first]

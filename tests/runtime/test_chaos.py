from tests.runtime.chaos import run_through

pytest_plugins = ["tests.servers"]


def test_each_reading_is_stored_once_or_counted_and_each_event_is_open_or_cleared(tmp_path, mosquitto):
    faults = [
        "change_table",
        "change_step",
        "jump_clock",
        "fill_disk",
        "delete_journal",
        "kill",
        "damage_log",
    ]
    outcome = run_through(tmp_path, mosquitto, faults, longest_pause=1, seed=1)
    assert outcome.sound, outcome
    assert outcome.counted < outcome.sent

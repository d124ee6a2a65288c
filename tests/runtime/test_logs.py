import logging

from monitor.runtime.logs import LINES_A_MINUTE, OneLine, RateLimit


def record(second, about="plant", text="x"):
    return logging.makeLogRecord({"msg": "bad %s", "args": (text,), "created": second, "about": about})


def test_a_flood_is_cut_short_and_owned_up_to_without_hiding_other_news():
    limit = RateLimit()
    assert sum(limit.filter(record(n / 100)) for n in range(1000)) == LINES_A_MINUTE
    assert limit.filter(record(11, about="loggers"))
    later = record(61)
    assert limit.filter(later)
    assert later.getMessage() == "bad x (990 more like this were not logged)"


def test_users_text_cannot_start_a_line_or_steer_a_terminal():
    assert (
        OneLine().format(record(0, text="Zürich\nERROR \x1b[2J\u2028")) == r"bad Zürich\nERROR \x1b[2J\u2028"
    )

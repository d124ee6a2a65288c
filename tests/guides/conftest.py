import pytest

from tests.guides.following import Guide


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Call with a guide's name. The test must get to the guide's end."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    opened = []

    def start(name):
        opened.append(Guide(name))
        return opened[-1]

    yield start
    assert [block for guide in opened for block in guide.left] == []

import pytest

from monitor.config.connections import OpcUaSource
from monitor.ingest.opcua.trust import check_server
from tests.ingest.issuing import Issued


def check(server, trusted, folder):
    return check_server(server.der, OpcUaSource(url="opc.tcp://127.0.0.1", trust=trusted.certificate), folder)


def test_an_authority_vouches_only_for_its_own_current_certificate_of_this_host(tmp_path):
    authority = Issued(tmp_path, "authority", authority=True)
    assert check(Issued(tmp_path, "good", authority), authority, tmp_path) == authority.der
    (tmp_path / "elsewhere").mkdir()
    namesake = Issued(tmp_path / "elsewhere", "authority", authority=True)
    for cause, server in {
        "not 127.0.0.1": Issued(tmp_path, "other", authority, host="127.0.0.2"),
        "valid only from": Issued(tmp_path, "old", authority, days=-1),
        "not the one in": Issued(tmp_path, "forged", namesake),
    }.items():
        with pytest.raises(ConnectionError, match=cause):
            check(server, authority, tmp_path)


def test_a_pinned_certificate_stands_for_itself_alone_whatever_its_dates(tmp_path):
    pinned = Issued(tmp_path, "pinned", days=-1, host="127.0.0.2")
    assert check(pinned, pinned, tmp_path) is None
    with pytest.raises(ConnectionError, match="not the one in"):
        check(Issued(tmp_path, "child", pinned), pinned, tmp_path)

"""The benchmarks reach into the analysis, so a change there can leave them behind."""

import pkgutil

import pytest

from benchmarks.detection.ablations import OF_A_MODEL, WITHOUT, without

MECHANISMS = WITHOUT | OF_A_MODEL


@pytest.mark.parametrize("name", MECHANISMS)
def test_an_ablation_replaces_what_exists_and_puts_it_back(name):
    def current():
        return [pkgutil.resolve_name(f"monitor.{target}") for target in MECHANISMS[name]]

    before = current()
    with without(name):
        assert all(now != was for now, was in zip(current(), before, strict=True))
    assert current() == before

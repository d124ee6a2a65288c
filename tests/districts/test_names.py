"""A model's districts in what is published."""

from dataclasses import replace

import numpy as np

from monitor.domain.districts import Particulars
from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Bounded, Estimate, MeterChecks
from monitor.network import open_estimator
from monitor.publish.districts.names import shown_names, worst_served
from monitor.publish.districts.week import latest_week
from tests.districts.flows import Kept, flow, use
from tests.network.towns import HILL


def test_a_district_of_several_parts_has_the_users_name_and_the_lowest_of_their_pressures():
    meters = [
        flow("In", "Town", element="RA"),
        flow("Up", element="PU"),
        Meter("T", Quantity.LEVEL, element="T"),
    ]
    layout = open_estimator(HILL, meters).layout
    names = shown_names(layout, Kept(meters, layout=layout).book.accounts)
    lowest = np.where(np.array(layout.districts) == "V1", 10.0, 20.0)
    worst = worst_served(names, Estimate(0, MeterChecks.unknown(0), lowest=Bounded(lowest, lowest)))
    assert ("H1" in worst, "T" in worst, layout.districts[worst["Town"]]) == (True, False, "V1")


def test_a_district_with_no_customers_needs_no_length_for_the_rest_to_be_ranked_by_theirs():
    lengths = (Particulars("A", mains_km=40, night_use=0.002), Particulars("B", mains_km=4, night_use=0.002))
    kept = Kept([flow(tag, tag) for tag in "TAB"], districts=lengths).add(use(9), use(9) + 4, use(9) + 2)
    tank, *rest = (accounts := kept.book.accounts).districts
    assert not latest_week(accounts).by_length
    week = latest_week(replace(accounts, districts=(replace(tank, served=False), *rest)))
    assert (week.by_length, [each.district.name for each in week.standings]) == (True, ["B", "A", "T"])

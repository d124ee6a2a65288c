"""A model's coordinate system. pyproj is imported only for a site that names one."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from monitor.domain.arrays import Floats

if TYPE_CHECKING:
    from pyproj import Transformer

_MARGIN = 5.0  # degrees by which a network may lie outside the area that its system is meant for


def check_crs(crs: str) -> str:
    from pyproj.exceptions import ProjError

    try:
        _transformer(crs)
    except ProjError:
        raise ValueError(
            f"{crs[:80]!r} is not a known coordinate system: give a code, such as EPSG:27700"
        ) from None
    return crs


def to_wgs84(points: Floats, crs: str) -> Floats:
    """Longitude and latitude, from x and y, a row a point."""
    return np.column_stack(_transformer(crs).transform(*points.T.tolist()))


def lies_within(points: Floats, crs: str) -> bool:
    """Whether the middle of these points is where the system is used."""
    from pyproj import CRS

    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return True
    ((east, north),) = to_wgs84(np.median(points, axis=0, keepdims=True), crs)
    area = CRS.from_user_input(crs).area_of_use
    west, south, far_east, far_north = area.bounds if area else (-180, -90, 180, 90)
    if not (abs(east) <= 180 and max(south - _MARGIN, -90) <= north <= min(far_north + _MARGIN, 90)):
        return False
    width = far_east - west + (360 if far_east < west else 0)
    return bool((east - west + _MARGIN) % 360 <= width + 2 * _MARGIN)


@cache
def _transformer(crs: str) -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)

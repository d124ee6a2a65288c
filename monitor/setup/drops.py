"""What a watched folder holds of each meter, for `check --connect`."""

from collections.abc import Mapping

import numpy as np

from monitor.config.connections import FolderSource
from monitor.domain.meters import Meter
from monitor.domain.times import DAY
from monitor.ingest.folder.listing import list_files
from monitor.ingest.folder.reading import Dropped, why_unread

_LATEST = 2 * DAY  # files this close to the newest are tried, even once every meter is found


def newest_readings(
    link: FolderSource, meters: Mapping[int, Meter], zone: str
) -> tuple[dict[int, tuple[int, float]], dict[str, str]]:
    """Each meter's latest time and value, and why each file that was refused was."""
    listing, newest = list_files(link.path, link.files), dict[int, tuple[int, float]]()
    refused, last = listing.unreadable, max((each.modified for each in listing.files.values()), default=0)
    for name, version in reversed(listing.files.items()):
        if len(newest) == len(meters) and last - version.modified > 1000 * _LATEST:
            break
        try:
            for batch in Dropped(name, link, meters, zone).batches():
                for at in len(batch.meter) - 1 - np.unique(batch.meter[::-1], return_index=True)[1]:
                    meter, time = int(batch.meter[at]), int(batch.time[at])
                    if meter not in newest or time > newest[meter][0]:
                        newest[meter] = time, float(batch.value[at])
        except Exception as error:  # as the daemon would
            refused[name] = why_unread(error)
    return newest, refused

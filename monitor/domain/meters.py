"""What is known of a meter before it reports."""

from dataclasses import dataclass
from enum import StrEnum


class Quantity(StrEnum):
    """In SI, pressure is in Pa, head and level in m, flow and demand in m³/s, and volume in m³."""

    PRESSURE = "pressure"
    HEAD = "head"
    LEVEL = "level"
    FLOW = "flow"
    DEMAND = "demand"
    VOLUME = "volume"
    STATUS = "status"
    SPEED = "speed"
    SETTING = "setting"
    OTHER = "other"


FLOWS = (Quantity.FLOW, Quantity.DEMAND, Quantity.VOLUME)
HEADS = (Quantity.PRESSURE, Quantity.HEAD)


class Reporting(StrEnum):
    """What a meter's silence means."""

    PERIODIC = "periodic"  # nothing is known
    ON_CHANGE = "on_change"  # the last value stands, while the source is alive
    AUTO = "auto"  # told from the rhythm of its readings


PASCALS_PER_METRE = 9806.65  # of water


@dataclass(frozen=True, slots=True)
class Meter:
    tag: str
    quantity: Quantity = Quantity.OTHER
    unit: str = ""
    to_si: float = 1.0  # a reading times this is in SI
    element: str = ""
    sigma: float | None = None  # in the meter's own unit
    group: str = ""
    source: str = ""
    address: str = ""
    reporting: Reporting = Reporting.AUTO
    line: int | None = None  # in the meters table, for messages
    elevation: float | None = None  # of a pressure sensor, in m on the model's datum
    into: str = ""  # the district that a positive flow enters, or that a tank or a gauge is in
    out_of: str = ""
    tank_area: float | None = None  # m², for a level

    @property
    def shown_unit(self) -> str:
        """The unit of this meter's results. A totaliser is analysed and shown as a flow."""
        return "L/s" if self.quantity is Quantity.VOLUME else self.unit

    @property
    def shown_per_si(self) -> float:
        """A row's value times this is in `shown_unit`."""
        return 1000.0 if self.quantity is Quantity.VOLUME else 1.0 / self.to_si

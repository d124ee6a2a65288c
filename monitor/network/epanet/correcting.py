"""Writes corrections into a model's own file, in its own units."""

from collections.abc import Iterator, Sequence
from math import sqrt
from pathlib import Path

import numpy as np

from monitor.domain.corrections import Corrected, Correction
from monitor.network.epanet.editing import InpFile, Line
from monitor.network.epanet.model import PRESSURE_VALVES, Link, read_model
from monitor.network.epanet.toolkit import EN, Project

_LINKS = ("[PIPE", "[PUMP", "[VALV")
_STATUS_WORDS = ("OPEN", "CLOSED", "CV")


def corrected(path: Path, corrections: Sequence[Correction]) -> InpFile:
    """A meter's height is no part of the model. A leak comes last, as no factor on demand is for it."""
    writer = _Writer(path)
    ways = {
        Corrected.STATUS: writer.status,
        Corrected.SETTING: writer.setting,
        Corrected.SOURCE_HEAD: writer.source_head,
        Corrected.PUMP: writer.pump,
        Corrected.ROUGHNESS: writer.roughness,
        Corrected.DEMAND: writer.demand,
        Corrected.LEAK: writer.leak,
    }
    for kind, way in ways.items():
        for correction in corrections:
            if correction.kind is kind:
                way(correction)
    return writer.file


class _Writer:
    def __init__(self, path: Path) -> None:
        self.file, project = InpFile(path), Project(path)
        own_unit = project("getoption", EN.EN_PRESS_UNITS)
        self._model, self._multiplier = read_model(project), project("getoption", EN.EN_DEMANDMULT)
        self._kind = dict(zip(self._model.links, self._model.link_kind.tolist(), strict=True))
        self._per_metre, self._steady = 1.0, ""
        for valve in np.flatnonzero(self._model.are(*PRESSURE_VALVES))[:1].tolist():
            project("setlinkvalue", valve + 1, EN.EN_INITSETTING, 1.0)
            project("setoption", EN.EN_PRESS_UNITS, own_unit)
            self._per_metre = project("getlinkvalue", valve + 1, EN.EN_INITSETTING)

    def status(self, correction: Correction) -> None:
        link, file = correction.elements[0], self.file
        word = "Open" if correction.now else "Closed"
        if correction.now and self._kind[link] > Link.PUMP and self._kind[link] != Link.GPV:
            word = file.of("[VALV", link)[0].written(5)  # "Open" would stop it regulating
        for line in file.of("[PIPE", link):
            if len(line.words) == 6:
                line.put(6, 0)
            line.put(6 if line.words[6].upper() in _STATUS_WORDS else 7, word)
        stated = [line for line in file.of("[STAT", link) if len(line.words) == 2]
        for line in stated:
            line.put(1, word)
        in_a_range = any(len(line.words) > 2 for line in file.within("[STAT"))
        if in_a_range or not (stated or file.of("[PIPE", link)):
            own = next(line for section in _LINKS for line in file.of(section, link))
            file.add("[STATUS]", own.written(0), word, after=_LINKS)

    def setting(self, correction: Correction) -> None:
        """Whatever sets the valve is moved alike, as a gauge that is off would move it."""
        valve, was, now = correction.elements[0], correction.was, correction.now
        if self._kind[valve] in PRESSURE_VALVES:
            factor, shift = 1.0, (now - was) * self._per_metre
        else:
            unit = 1e-3 / self._model.flow_unit if self._kind[valve] == Link.FCV else 1.0
            factor, shift = (now / was, 0.0) if was else (1.0, now * unit)
        for line, at in self._settings_of(valve):
            line.scale(at, factor, shift)
            if (line.number(at) or 0.0) < 0:
                line.put(at, 0)

    def source_head(self, correction: Correction) -> None:
        for line in self.file.of("[RESE", correction.elements[0]):
            if line.words[2:]:  # its head may be 1, and its pattern in metres
                line.scale(1, correction.now / correction.was)
            else:
                line.scale(1, 1.0, (correction.now - correction.was) / self._model.length_unit)

    def pump(self, correction: Correction) -> None:
        heads, (line,) = correction.now / correction.was, self.file.of("[PUMP", correction.elements[0])
        words = line.words
        if line.number(3) is not None:  # as EPANET 1 wrote them: a power, or heads and flows
            powers = {4: [1.5], 5: [1, 0.5]}.get(len(words), [1, 1, 0.5, 1, 0.5, 0.5])
            for at, power in enumerate(powers, 3):
                line.scale(at, heads**power)
            return
        for at in range(3, len(words) - 1, 2):
            if words[at].upper().startswith("POWER"):
                line.scale(at + 1, heads**1.5)
            elif words[at].upper().startswith("HEAD"):
                for point in self._own_curve(line, at + 1):
                    point.scale(1, sqrt(heads))
                    point.scale(2, heads)

    def roughness(self, correction: Correction) -> None:
        for line in self._lines("[PIPE", correction.elements):
            line.scale(5, correction.now / correction.was)

    def demand(self, correction: Correction) -> None:
        factor, file = correction.now / correction.was, self.file
        if correction.elements:
            for node in correction.elements:
                listed = file.of("[DEMA", node)  # these take the place of the junction's own
                for line in listed or file.of("[JUNC", node):
                    line.scale(1 if listed else 2, factor)
            return
        self._multiplier *= factor
        options = [line for line in file.within("[OPTI") if line.words[0].upper().startswith("DEMA")]
        if multipliers := [line for line in options if line.number(2) is not None]:
            multipliers[-1].put(2, self._multiplier)
        else:
            file.add("[OPTIONS]", "Demand Multiplier", self._multiplier)

    def leak(self, correction: Correction) -> None:
        file, (junction,) = self.file, self.file.of("[JUNC", correction.elements[0])
        if not self._steady:
            self._steady = file.unused("[PATT", "steady")
            file.add("[PATTERNS]", self._steady, 1)
        node = junction.written(0)
        if junction.number(2) and not file.of("[DEMA", correction.elements[0]):
            own = (junction.written(at) for at in range(2, min(len(junction.words), 4)))
            file.add("[DEMANDS]", node, *own, after=("[JUNC",))
        flow = (correction.now - correction.was) / 1000 / self._model.flow_unit / self._multiplier
        file.add("[DEMANDS]", node, flow, self._steady, ";leak", after=("[JUNC",))

    def _lines(self, section: str, names: Sequence[str]) -> Iterator[Line]:
        return (
            (line for name in names for line in self.file.of(section, name))
            if names
            else self.file.within(section)
        )

    def _settings_of(self, valve: str) -> Iterator[tuple[Line, int]]:
        yield from ((line, 5) for line in self.file.of("[VALV", valve))
        yield from ((line, 1) for line in self.file.of("[STAT", valve) if len(line.words) == 2)
        yield from ((line, 2) for line in self.file.within("[CONT") if line.words[1:2] == [valve])
        for line in self.file.within("[RULE"):  # its premises too, or they would no longer match
            words = line.words
            if len(words) == 6 and words[2] == valve and words[3].upper().startswith("SETT"):
                yield line, 5

    def _own_curve(self, pump: Line, at: int) -> list[Line]:
        """A curve that anything else uses is copied."""
        file, curve = self.file, pump.words[at]
        users = (line for section in ("[PUMP", "[VALV", "[TANK", "[ENER") for line in file.within(section))
        if any(line is not pump and curve in line.words[3:] for line in users):
            points, curve = file.of("[CURV", curve), file.unused("[CURV", "calibrated")
            for point in points:
                file.add("[CURVES]", curve, point.written(1), point.written(2))
            pump.put(at, curve)
        return file.of("[CURV", curve)

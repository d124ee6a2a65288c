"""Whether reloads, kills, clock jumps and disk faults, in a seeded order, lose anything without a sign.

Run as `python -m benchmarks.chaos`. It needs Mosquitto.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.runtime.chaos import FAULTS, run_through
from tests.servers import Mosquitto


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help=f"of {len(FAULTS)} faults each")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        broker = Mosquitto(Path(name))
        broker.start()
        try:
            outcome = run_through(Path(name), broker, FAULTS * options.rounds, 4, options.seed)
        finally:
            broker.stop()
    print(f"{len(FAULTS) * options.rounds} faults, {outcome.sent:,} readings: {outcome.doubled} doubled")
    print(f"{outcome.missing:,} missing, {outcome.counted:,} counted as lost")
    print(f"{outcome.announced} events, of which {len(outcome.dangling)} are neither open nor cleared")
    sys.exit(0 if outcome.sound else 1)


if __name__ == "__main__":
    main()

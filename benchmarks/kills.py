"""Whether `kill -9` at random moments under QoS 1 load loses or doubles a reading or an alert.

Run as `python -m benchmarks.kills`. It needs Mosquitto.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.runtime.killing import kill_repeatedly
from tests.servers import Mosquitto


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--rate", type=int, default=1000, help="messages a second")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        broker = Mosquitto(Path(name))
        broker.start()
        try:
            outcome = kill_repeatedly(Path(name), broker, options.kills, options.rate, 8, options.seed)
        finally:
            broker.stop()
    same = outcome.distinct_alerts == outcome.expected
    repeats = len(outcome.alerts) - len(outcome.distinct_alerts)
    print(f"{options.kills} kills, {outcome.sent:,} readings: {outcome.lost} lost, {outcome.doubled} doubled")
    print(f"{len(outcome.alerts)} alerts, of which {repeats} came twice; as if it had never stopped: {same}")
    sys.exit(0 if same and not outcome.lost and not outcome.doubled else 1)


if __name__ == "__main__":
    main()

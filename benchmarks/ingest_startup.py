"""CPU time of the quick commands, beside that of importing numpy, scipy and asyncua.

Run as `python -m benchmarks.ingest_startup`, from the top of the repository.
"""

import resource
import statistics
import subprocess
import sys

COMMANDS = {
    "`import numpy, scipy, asyncua`": ["-c", "import numpy, scipy, asyncua"],
    "`mainswatch --help`": ["-m", "monitor", "--help"],
    "`mainswatch check`": ["-m", "monitor", "check", "config/example/mainswatch.yaml"],
    "`mainswatch check`, with a matrix model": ["-m", "monitor", "check", "config/power/mainswatch.yaml"],
}


def cpu_seconds(arguments):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    rounds = [[cpu_seconds(arguments) for arguments in COMMANDS.values()] for _ in range(9)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("| command | CPU, s | ratio |\n|---|---|---|")
    for name, seconds in zip(COMMANDS, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0]:.2f} |")


if __name__ == "__main__":
    main()

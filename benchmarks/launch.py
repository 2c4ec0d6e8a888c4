"""Seconds from launch to exit of `teascout --help`, and of a warm `scan` of one photo.

python -m benchmarks.launch PHOTO
"""

import argparse
import statistics
import subprocess
import sys
import time


def seconds(*words: str) -> float:
    began_s = time.perf_counter()
    subprocess.run([sys.executable, "-m", "teascout", *words], check=True, capture_output=True)
    return time.perf_counter() - began_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    for words in (["--help"], ["scan", arguments.photo]):
        _, *warm = [seconds(*words) for _ in range(1 + arguments.rounds)]
        print(f"{words[0]}: median {statistics.median(warm):.2f} s, slowest {max(warm):.2f} s")


if __name__ == "__main__":
    main()

"""Times `plait show` against pandas.read_csv on MNIST written as Kaggle's CSV, at a tenth of the rows and at all."""

import argparse
import gzip
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

MOST_GROWTH = 11


def write_csv(folder: Path, rows: int, file: Path) -> None:
    def payload(name: str, header_size: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_size)

    labels = payload("train-labels-idx1-ubyte.gz", 8)
    pixels = payload("train-images-idx3-ubyte.gz", 16).reshape(len(labels), -1)
    spellings = [str(byte) for byte in range(256)]
    with file.open("w") as out:
        print("label", *(f"pixel{i}" for i in range(pixels.shape[1])), sep=",", file=out)
        for row in np.column_stack([labels, pixels])[:rows]:
            print(",".join([spellings[byte] for byte in row.tolist()]), file=out)


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def best_seconds(load: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = cpu_seconds()
        load()
        times.append(cpu_seconds() - start)
    return min(times)


def measure(plait: Path, file: Path, repeats: int) -> tuple[float, float]:
    """Our seconds, which include starting the program, and pandas', which do not."""
    ours = best_seconds(lambda: subprocess.run([plait, "show", file], check=True, capture_output=True), repeats)
    return ours, best_seconds(lambda: pd.read_csv(file), repeats)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of gzipped IDX files under MNIST's names")
    parser.add_argument("--plait", type=Path, default=Path(__file__).parent.parent / "build/bin/plait")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    results = []
    print("| Rows | plait, CPU s | pandas, CPU s |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "train.csv"
        for rows in (6_000, 60_000):
            write_csv(args.data, rows, file)
            results.append(measure(args.plait, file, args.repeats))
            print(f"| {rows:,} | {results[-1][0]:.3f} | {results[-1][1]:.3f} |")
    (tenth, _), (ours, theirs) = results
    print(f"{theirs / ours:.2f} times as fast as pandas; ten times the rows take {ours / tenth:.1f} times as long")
    return 0 if ours <= theirs and ours <= MOST_GROWTH * tenth else 1


if __name__ == "__main__":
    sys.exit(main())

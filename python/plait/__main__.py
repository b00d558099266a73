"""The `plait` command."""

import os
import sys
from pathlib import Path


def main() -> None:
    """Replaces this process by the program that comes with the package."""
    os.execv(Path(__file__).parent / "bin" / "plait", ["plait", *sys.argv[1:]])


if __name__ == "__main__":
    main()

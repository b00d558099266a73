"""The progress bar of a run."""

import sys
import time

WIDTH = 24
QUIET_SECONDS = 0.4


class Bar:
    """One line on standard error. Unless it was `asked_for`, only a person who has waited a moment sees it."""

    def __init__(self, asked_for: bool) -> None:
        self.asked_for = asked_for
        self.start = time.monotonic()
        self.line = ""

    def draw(self, phase: str, step: int, steps: int, loss: float) -> None:
        seconds = time.monotonic() - self.start
        if sys.stderr is None:
            return
        if not self.asked_for and (seconds < QUIET_SECONDS or not (sys.stderr.isatty() or "ipykernel" in sys.modules)):
            return
        done = min(WIDTH * step // max(steps, 1), WIDTH)
        line = f"{phase} [{'#' * done:.<{WIDTH}}] {step}/{steps} steps, loss {loss:.4g}, {seconds:.0f} s".lstrip()
        print("\r" + line.ljust(len(self.line)), end="", file=sys.stderr, flush=True)
        self.line = line

    def close(self) -> None:
        if self.line:
            print(file=sys.stderr, flush=True)

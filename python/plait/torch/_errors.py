"""The ways to say that something cannot be translated."""

from collections.abc import Iterable

import plait as pl


class Unsupported(pl.Error):
    """`TrainStep` cannot take this step, and has changed nothing. `problems` has a line for each reason."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "TrainStep cannot take:" + "".join(f"\n  - {problem}" for problem in self.problems)


class Refusal(Exception):
    """One node cannot be translated. The message continues the name of its op."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Refusal(otherwise)

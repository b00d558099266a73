"""Compares every ONNX operator that plait imports with ONNX Runtime, on seeded random nodes.

    python bench/onnx_peers/operators.py [OPERATOR...] [--cases 200] [--seed 1]

plait must give ONNX Runtime's result or refuse the node, and its export of the model must give that result in ONNX
Runtime, with the same element types. The script needs numpy, onnx and onnxruntime, and exits with 1 on a difference,
or if no case of an operator was equal.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator
from random_node import RandomNode
from random_operands import DRAWS
from random_sequences import SAMPLERS

# Each element may differ by this much, relative to its size if that is above 1.
TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 2e-2
# The types in which plait's tensors hold the ONNX types that they lack.
HELD_AS = {"bool": "float32", "float16": "float32", "uint32": "int64", "uint64": "int64"}

# Where ONNX Runtime 1.24 is itself wrong. For these operators alone, ONNX's reference implementation settles a
# difference, and such a case is counted apart.
ONNX_RUNTIME_FAULTS = {
    "Attention": "it ignores is_causal if there is only one query",
    "AveragePool": "from opset 19 on, it miscounts padding that differs between the axes",
    "InstanceNormalization": "it loses digits where a channel's elements are close together",
    "LayerNormalization": "its variance loses digits where a row's elements are close together",
    "Mod": "it rounds 64-bit integers to float64 if fmod is 1",
    "ReduceLogSumExp": "it turns an infinity into NaN",
}


class Plait:
    """One process of plait-onnx-run, which runs the models in a folder one after another."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.folder = folder
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.operators = self.process.stdout.readline().split()

    def run(self, model: bytes, feeds: dict[str, np.ndarray]) -> list[np.ndarray] | str:
        """Returns the outputs, or the message of a refusal."""
        assert self.process.stdin and self.process.stdout
        (self.folder / "model.onnx").write_bytes(model)
        held = {name: x.astype(HELD_AS.get(x.dtype.name, x.dtype)) for name, x in feeds.items()}
        np.savez(self.folder / "inputs.npz", **held)
        print(self.folder, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().strip()
        if not answer:
            raise ChildProcessError("plait crashed")
        if answer != "ok":
            return answer.split(".onnx: ")[-1].removeprefix("refused ")
        with np.load(self.folder / "outputs.npz") as outputs:
            return list(outputs.values())

    def exported(self) -> bytes:
        return (self.folder / "exported.onnx").read_bytes()


def run_in_onnxruntime(model: bytes, feeds: dict[str, np.ndarray]) -> list[np.ndarray] | str:
    """Returns the outputs, or the message of a refusal."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options)
        return list(session.run(None, {fed.name: feeds[fed.name] for fed in session.get_inputs()}))
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        return str(error)


def difference(node: RandomNode, actual: list[np.ndarray], expected: list[np.ndarray], same_types: bool) -> str:
    """Describes the first difference between two lists of outputs, or returns an empty string."""
    is_float16 = any(x.dtype == np.float16 for x in [*node.arrays, *expected])
    tolerance = FLOAT16_TOLERANCE if is_float16 else TOLERANCE
    for got, wanted in zip(actual, expected, strict=True):
        is_integer = wanted.dtype.kind in "iu"
        if got.shape != wanted.shape:
            return f"shape {got.shape}, not {wanted.shape}"
        if got.dtype != wanted.dtype and (same_types or is_integer != (got.dtype.kind in "iu")):
            return f"type {got.dtype}, not {wanted.dtype}"
        equal = (
            got == wanted if is_integer else np.isclose(got.astype(wanted.dtype), wanted, tolerance, tolerance, True)
        )
        if not equal.all():
            at = int(np.argmin(equal))
            return f"element {at} is {got.flat[at]}, not {wanted.flat[at]}"
    return ""


def check(node: RandomNode, plait: Plait) -> tuple[str, str]:
    """Returns the outcome for one node, and its details."""
    model = node.model().SerializeToString()
    actual = plait.run(model, node.feeds)
    expected = run_in_onnxruntime(model, node.feeds)
    if isinstance(expected, str):
        return "not run by ONNX Runtime", expected
    if isinstance(actual, str):
        return "refused", actual
    if found := difference(node, actual, expected, same_types=False):
        if node.op not in ONNX_RUNTIME_FAULTS:
            return "DIFFERENT", found
        reference = [np.asarray(y) for y in ReferenceEvaluator(model).run(None, node.feeds)]
        if difference(node, actual, reference, same_types=False):
            return "DIFFERENT", found
        return "equal to ONNX's reference instead", ""
    again = run_in_onnxruntime(plait.exported(), node.feeds)
    found = again if isinstance(again, str) else difference(node, again, expected, same_types=True)
    return ("DIFFERENT after export", found) if found else ("equal", "")


def describe(node: RandomNode) -> str:
    operands = [f"{x.dtype}{list(x.shape)}" + (f"={x.tolist()}" if x.size <= 8 else "") for x in node.arrays]
    attributes = {name: value for name, value in node.attributes.items() if name != "body"}
    return f"opset {node.opset}, {' '.join(operands)} {attributes}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help="all by default")
    parser.add_argument("--cases", type=int, default=200, help="for each operator")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/plait-onnx-run")
    arguments = parser.parse_args()
    if unknown := set(arguments.operators) - set(DRAWS):
        parser.error(f"unknown operators: {', '.join(sorted(unknown))}")
    np.seterr(all="ignore")
    totals: Counter[str] = Counter()
    refusals: Counter[str] = Counter()
    never_equal = []
    with tempfile.TemporaryDirectory() as folder:
        plait = Plait(arguments.program, Path(folder))
        for op in arguments.operators or sorted(set(plait.operators) - SAMPLERS):
            outcomes: Counter[str] = Counter()
            for case in range(arguments.cases):
                node = RandomNode(op, f"{arguments.seed} {op} {case}")
                DRAWS[op](node)
                try:
                    outcome, details = check(node, plait)
                except ChildProcessError as error:
                    sys.exit(f"{op} {case}: {error}; {describe(node)}")
                outcomes[outcome] += 1
                if outcome == "refused":
                    refusals[re.sub(r"\w+ '\w+': |\[.*?\]|-?\b\d[\d.e+]*", "", details)] += 1
                elif outcome.startswith("DIFFERENT"):
                    print(f"  {op} {case} {outcome}: {details}; {describe(node)}")
            print(f"{op}: {', '.join(f'{count} {outcome}' for outcome, count in outcomes.most_common())}", flush=True)
            totals += outcomes
            if not outcomes["equal"]:
                never_equal.append(op)
    for title, counts in [("Refusals", refusals), ("In all", totals)]:
        print(f"\n{title}:", *(f"{count:7} {name}" for name, count in counts.most_common()), sep="\n")
    if never_equal:
        print("\nNo case was equal for", *never_equal)
    return int(bool(never_equal) or any(outcome.startswith("DIFFERENT") for outcome in totals))


if __name__ == "__main__":
    sys.exit(main())

"""Checks plait's ONNX import and export against PyTorch, ONNX Runtime and onnx.checker.

    python bench/onnx_peers/check.py [import] [export] [--data FOLDER]

It needs torch, onnx, onnxscript and onnxruntime, and exits with 1 if a check fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from example_nets import NETS, Net

TOLERANCE = 1e-4
# The options that make a recipe small, for those that have them.
SMALL = {"--iterations": "2", "--epochs": "1", "--rounds": "2", "--patches": "2000"}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    most: float
    note: str = ""


@dataclass(frozen=True)
class Bench:
    programs: Path
    folder: Path
    data: Path
    threads: int

    def run(self, program: str, *words: object) -> str:
        done = subprocess.run([self.programs / program, *map(str, words)], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{program} {' '.join(map(str, words))}: {done.stderr}")
        return done.stdout

    def fit(self, *words: object) -> dict[str, float]:
        """Runs `plait run` or `plait train` into the folder "out"."""
        shared = ["--out", self.folder / "out", "--overwrite", "--json", "--quiet", "--threads", self.threads]
        return dict(json.loads(self.run("plait", *words, *shared)))

    def predict(self, model: Path, name: str, x: np.ndarray) -> dict[str, np.ndarray]:
        rows, outputs = self.folder / "x.npy", self.folder / "y.npz"
        np.save(rows, x)
        self.run("plait", "predict", model, "--input", f"{name}={rows}", "--output", outputs, "--threads", 1)
        return dict(np.load(outputs))

    def session(self, model: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        return onnxruntime.InferenceSession(model, options)

    def from_torch(
        self, net: Net, opset: int = 20, old: bool = False, dynamic: bool = True
    ) -> tuple[torch.nn.Module, Path]:
        torch.manual_seed(1)
        module, path = net.build().eval(), self.folder / f"{net.name}.onnx"
        batch = {"dynamic_axes": {"x": {0: "n"}}} if old else {"dynamic_shapes": [{0: "n"}]}
        example = torch.rand(2 if dynamic else 1, *net.example)
        names = {"input_names": ["x"], "output_names": ["y"], **(batch if dynamic else {})}
        torch.onnx.export(
            module,
            (example,),
            path,
            opset_version=opset,
            dynamo=not old,
            do_constant_folding=False,
            verbose=False,
            **names,
        )
        return module, path


def difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest, relative to the largest expected element if that is above 1."""
    if actual.shape != expected.shape:
        return float("inf")
    return float(np.abs(actual - expected).max() / max(1, np.abs(expected).max()))


def check_steps(bench: Bench, module: torch.nn.Module, path: Path, x: torch.Tensor) -> tuple[float, float]:
    """After three steps on all of `x`: how far the outputs are from PyTorch's, and how far those have moved."""
    labels, rows = torch.arange(len(x)) % 10, bench.folder / "rows.npz"
    np.savez(rows, x=x.numpy(), y=labels.numpy())
    sgd = ["--optimizer", "sgd", "--rate", 0.1, "--momentum", 0.9, "--weight-decay", 0]
    bench.fit("train", "--model", path, "--data", rows, "--test-data", rows, "--batch", len(x), "--epochs", 3, *sgd)
    before = module(x).detach().numpy()
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9)
    module.train()
    for _ in range(3):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(x), labels).backward()
        optimizer.step()
    after = module.eval()(x).detach().numpy()
    # By way of ONNX again, as someone who fine-tunes a model would take it back.
    bench.run("plait", "convert", bench.folder / "out/model.plait", bench.folder / "tuned.onnx", "--overwrite")
    tuned = bench.session(bench.folder / "tuned.onnx").run(["y"], {"x": x.numpy()})[0]
    ours = bench.predict(bench.folder / "out/model.plait", "x", x.numpy())["y"]
    return max(difference(ours, after), difference(tuned, after)), difference(before, after)


def check_import(bench: Bench) -> Iterator[Figure]:
    for net in NETS:
        for opset, old, dynamic in [
            (20, False, False),
            (20, False, True),
            (17, True, False),
            (net.oldest_opset, True, True),
        ]:
            module, path = bench.from_torch(net, opset, old, dynamic)
            x = torch.rand(23, *net.example)
            name = f"{net.name}, {'old' if old else 'new'} exporter, opset {opset}, batch {'n' if dynamic else 1}"
            yield Figure(
                name, difference(bench.predict(path, "x", x.numpy())["y"], module(x).detach().numpy()), TOLERANCE
            )
            if net.classifies and (old or not net.merged_by_export):
                error, moved = check_steps(bench, module, path, x)
                yield Figure("  after three steps", error, TOLERANCE, f"the steps moved it by {moved:.1e}")


def check_export(bench: Bench) -> Iterator[Figure]:
    for line in bench.run("plait", "list").splitlines():
        recipe = line.split()[0]
        known = bench.run("plait", "run", recipe, "--help").split()
        bench.fit("run", recipe, *(word for option in SMALL.items() if option[0] in known for word in option))
        model, path = bench.folder / "out/model.plait", bench.folder / "exported.onnx"
        bench.run("plait", "convert", model, path, "--overwrite")
        onnx.checker.check_model(path, full_check=True)
        session = bench.session(path)
        (fed,) = session.get_inputs()
        x = np.random.default_rng(1).random((7, *fed.shape[1:]), dtype=np.float32)
        theirs = dict(
            zip((output.name for output in session.get_outputs()), session.run(None, {fed.name: x}), strict=True)
        )
        for form, source in [("", model), (", imported again", path)]:
            ours = bench.predict(source, fed.name, x)
            yield Figure(recipe + form, max(difference(theirs[name], ours[name]) for name in ours), TOLERANCE)


CHECKS = {"import": check_import, "export": check_export}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="all by default")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="IDX files")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"unknown checks: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.programs, Path(folder), arguments.data, arguments.threads)
        for check in arguments.checks or CHECKS:
            for figure in CHECKS[check](bench):
                passed = figure.value <= figure.most
                failed |= not passed
                print(f"{'ok' if passed else 'FAIL':5}{figure.name:52}{figure.value:9.3g}  {figure.note}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Takes PyTorch nets through both of its exporters into plait, and from there into ONNX Runtime.

    python bench/onnx_peers/round_trip.py MODULE.py [NET...] [--rows 3]

MODULE.py defines NETS, a dictionary by name. Each entry has `module()`, which builds the net, and `inputs(rows)`, which
draws a tuple of its inputs. The script needs torch, onnx, onnxscript and onnxruntime. It exits with 1 if a result
differs from PyTorch's, or if PyTorch could export nothing.
"""

import argparse
import functools
import runpy
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from check import TOLERANCE, Bench, difference


def export(net: Any, module: torch.nn.Module, path: Path, old: bool, dynamic: bool, optimize: bool) -> None:
    """Writes the module with a dynamic batch, or a batch of one row."""
    example = net.inputs(2 if dynamic else 1)
    names = [f"x{i}" for i in range(len(example))]
    rows = {name: {0: "n"} for name in names}
    batch: dict[str, Any] = {"dynamic_axes": rows} if old else {"dynamic_shapes": list(rows.values())}
    options = {"optimize": optimize, **(batch if dynamic else {})}
    torch.onnx.export(
        module, example, path, dynamo=not old, input_names=names, output_names=["y"], verbose=False, **options
    )


def runs_alike(bench: Bench, path: Path, feeds: dict[str, np.ndarray], expected: np.ndarray) -> bool:
    """Whether ONNX Runtime gives the first row's expected result for PyTorch's own file."""
    first_row = {name: x[:1] for name, x in feeds.items()}
    return difference(bench.session(path).run(["y"], first_row)[0], expected[:1]) <= TOLERANCE


def differences(bench: Bench, path: Path, feeds: dict[str, np.ndarray], expected: np.ndarray) -> list[float]:
    """How far from `expected` plait is, and then ONNX Runtime with plait's export."""
    outputs, exported = bench.folder / "y.npy", bench.folder / "exported.onnx"
    for name, x in feeds.items():
        np.save(bench.folder / f"{name}.npy", x)
    inputs = [f"{name}={bench.folder / name}.npy" for name in feeds]
    bench.run("plait", "predict", path, "--output", outputs, "--threads", bench.threads, "--input", *inputs)
    bench.run("plait", "convert", path, exported, "--overwrite")
    onnx.checker.check_model(exported, full_check=True)
    return [difference(y, expected) for y in [np.load(outputs), bench.session(exported).run(["y"], feeds)[0]]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("module", metavar="MODULE.py")
    parser.add_argument("nets", nargs="*", metavar="NET", help="all by default")
    parser.add_argument("--rows", type=int, default=3)
    parser.add_argument("--exporter", choices=["old", "new"], help="both by default")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[2] / "build/bin")
    arguments = parser.parse_args()
    nets = runpy.run_path(arguments.module)["NETS"]
    if unknown := set(arguments.nets) - set(nets):
        parser.error(f"unknown nets: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    forms = [(exporter, rows) for exporter in ["old", "new"] for rows in "n1" if arguments.exporter in (None, exporter)]
    passed = []
    print(f"{'':45}{'plait':>9}{'exported':>9}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.programs, Path(folder), data=Path(), threads=1)
        for name in arguments.nets or nets:
            torch.manual_seed(1)
            module, x, path = nets[name].module(), nets[name].inputs(arguments.rows), bench.folder / "net.onnx"
            # A pass in training mode gives batch normalization statistics other than 0 and 1.
            module(*nets[name].inputs(4))
            expected = module.eval()(*x).numpy()
            feeds = {f"x{i}": part.numpy() for i, part in enumerate(x)}
            for exporter, rows in forms:
                title = f"{name}, {exporter} exporter, batch {rows}"
                write = functools.partial(export, nets[name], module, path, exporter == "old", rows == "n")
                try:
                    write(optimize=True)
                except torch.onnx.OnnxExporterError as error:
                    cause = str(error.__cause__ or error).splitlines()[0]
                    print(f"skip {title:40}PyTorch cannot export it: {cause[:100]}", flush=True)
                    continue
                if not runs_alike(bench, path, feeds, expected):
                    print(f"     {title:40}PyTorch's optimizer wrote a wrong file, so it is turned off")
                    write(optimize=False)
                errors = differences(bench, path, feeds, expected)
                passed.append(all(error <= TOLERANCE for error in errors))
                print(f"{'ok' if passed[-1] else 'FAIL':5}{title:40}{errors[0]:9.1e}{errors[1]:9.1e}", flush=True)
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())

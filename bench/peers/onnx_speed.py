"""Exports the nets of `nets.py`, and times plait on the files: against their built twins, and against ONNX Runtime."""

import argparse
import json
import statistics
import subprocess
import tempfile
import warnings
from pathlib import Path

import onnxruntime
import torch
import workloads as w
from nets import example


def plait_ms(workload: str, args: argparse.Namespace) -> float:
    command = [args.bench, f"--seconds={args.seconds}", f"--threads={args.threads}", workload]
    return float(json.loads(subprocess.check_output(command))["ms"])


def runtime_ms(path: Path, inputs: dict[str, torch.Tensor], rows: int, args: argparse.Namespace) -> float:
    # Its threads spin while a session lives, which would slow plait's turn.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(path, options)
    feeds = {name: tensor[:rows].numpy() for name, tensor in inputs.items()}
    return 1e3 * w.median_seconds(lambda: session.run(None, feeds), args.seconds)


def measure(workload: str, path: Path, args: argparse.Namespace) -> tuple[float, float, float]:
    kind, sizes = w.parse(workload)
    batch = sizes.pop("batch")
    module, tensors, targets = example(kind, batch, **sizes)
    module.eval()
    with torch.no_grad():  # The exporter would merge parameters that are equal, as they are before training.
        for tensor in filter(torch.is_floating_point, module.state_dict().values()):
            tensor += 0.01 * torch.rand_like(tensor)
    inputs = {f"x{i}": tensor for i, tensor in enumerate(tensors)}
    vocabulary = sizes.get("letters", sizes.get("categories", 0))
    imported = f"onnx file={path} vocabulary={vocabulary} regresses={int(targets.is_floating_point())}"

    def export(folded: bool) -> None:
        names = {"input_names": list(inputs), "dynamic_axes": {name: {0: "n"} for name in inputs}}
        torch.onnx.export(
            module, tuple(x[:1] for x in tensors), path, dynamo=False, do_constant_folding=folded, **names
        )

    export(folded=False)  # Batch norms stay, and go on learning.
    training = plait_ms(f"{imported} batch={batch}", args) / plait_ms(workload, args)
    export(folded=True)
    one, many = (
        runtime_ms(path, inputs, n, args) / plait_ms(f"{imported} batch={n} predict=1", args) for n in (1, batch)
    )
    return training, one, many


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=w.NETS, help="names, or specifications as for plait-bench")
    parser.add_argument("--bench", default="build/bin/plait-bench", help="the program to time")
    parser.add_argument("--seconds", type=float, default=1, help="timing budget for each figure")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print("| Net | Step, over its twin's | Times as fast as ONNX Runtime: one row | A batch |\n|---|--:|--:|--:|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for workload in args.workloads:
            rows.append(measure(workload, Path(folder) / "net.onnx", args))
            print(f"| `{workload}` |", *(f"{ratio:.2f} |" for ratio in rows[-1]), flush=True)
    print("| Geometric mean |", *(f"{statistics.geometric_mean(column):.2f} |" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()

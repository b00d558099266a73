"""Times plait.torch.TrainStep on `nets.py`, beside plait-bench and plain PyTorch, and prints a JSON line for each net.

usage: python bench/peers/train_step.py [--bench build/bin/plait-bench] [WORKLOAD...]
"""

import argparse
import json
import subprocess
import time
from typing import Any

import torch
import workloads as w
from nets import example, loss
from nets_torch import training

from plait.torch import TrainStep


def time_train_step(kind: str, seconds: float, batch: int, **sizes: Any) -> dict[str, float]:
    module, inputs, targets = example(kind, w.BATCHES * batch, **sizes)
    batches = list(zip(*(tensor.split(batch) for tensor in (*inputs, targets)), strict=True))
    step = TrainStep(module, loss, torch.optim.AdamW(module.parameters(), 1e-3))
    start = time.perf_counter()
    step(*batches[0])
    first_call = time.perf_counter() - start
    epoch = w.median_seconds(lambda: [step(*tensors) for tensors in batches], seconds)
    return {"first_call_s": first_call, "ms": 1e3 * epoch / w.BATCHES}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("workloads", nargs="*", default=w.NETS, help="names, or specifications as for plait-bench")
    parser.add_argument("--bench", default="build/bin/plait-bench", help="the program to compare with")
    parser.add_argument("--seconds", type=float, default=1.5, help="timing budget for each figure")
    parser.add_argument("--no-torch", action="store_true", help="leave out plain PyTorch")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    for workload in args.workloads:
        kind, sizes = w.parse(workload)
        figures = time_train_step(kind, args.seconds, **sizes)
        command = [args.bench, f"--seconds={args.seconds}", f"--threads={torch.get_num_threads()}", workload]
        figures["bench_ms"] = json.loads(subprocess.check_output(command))["ms"]
        if not args.no_torch:
            job = training(kind, lambda function: function, **sizes)
            figures["torch_ms"] = 1e3 * w.median_seconds(job, args.seconds) / w.BATCHES
        rounded = {name: round(figure, 4) for name, figure in figures.items()}
        print(json.dumps({"workload": workload, **rounded}), flush=True)


if __name__ == "__main__":
    main()

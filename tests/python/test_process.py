"""The package among other libraries, in child processes, and as a command."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import Python
from numpy.testing import assert_array_equal

import plait as pl

TRAIN = """
def train(model=None):
    import numpy as np
    import plait as pl

    if model is None:
        g = pl.Graph()
        logits = pl.dense(pl.relu(pl.conv(g.input("x", (pl.batch, 12, 12, 8)), "maps", 16, 3)), "classes", 2)
        model = pl.Model(pl.mark_classifier(pl.Classifier(logits, pl.cross_entropy(logits, g.labels("y")))), threads=2)
    x = np.random.default_rng(1).normal(size=(32, 12, 12, 8))
    assert pl.minimize(model, {"x": x, "y": x[:, 0, 0, 0] > 0}, pl.Lbfgs(10)).loss < 0.3
    return model
"""
# Each of the others brings its own build of a library that plait links: protobuf, ONNX, HDF5, oneDNN, OpenMP or TBB.
USES = {
    "plait": """
import plait
plait.export_onnx(train(), "net.onnx")
plait.import_onnx("net.onnx")
open("picture.pgm", "w").write("P2 2 1 255 0 255\\n")
assert plait.read_array("picture.pgm").max() == 255
""",
    "torch": "import torch; torch.nn.Conv2d(8, 16, 3)(torch.ones(32, 8, 12, 12)).sum().backward()",
    "h5py": "import h5py\nwith h5py.File('data.h5', 'w') as file: file['a'] = [1]",
    "onnx": "import onnx; onnx.checker.check_node(onnx.helper.make_node('Relu', ['x'], ['y']))",
    "sklearn": "from sklearn.cluster import KMeans; KMeans(2).fit([[0], [1], [5]])",
}


@pytest.mark.parametrize("step", [1, -1], ids=["first", "last"])
def test_it_shares_a_process_with_other_libraries(python: Python, step: int) -> None:
    names = [name for name in USES if importlib.util.find_spec(name)][::step]
    python("\n".join([TRAIN, *(USES[name] for name in 2 * names)]))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_train_a_model_as_their_parent_does(python: Python, method: str) -> None:
    python(f"""{TRAIN}
if __name__ == "__main__":
    import multiprocessing

    model = train()
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        trained = pool.map(train, [model, model])
    assert (trained[0].weights == trained[1].weights).all() and (trained[0].weights == train(model).weights).all()
""")


def test_python_exits_while_a_daemon_thread_trains(python: Python) -> None:
    python(f"""{TRAIN}
import threading

started = threading.Event()

def forever():
    while True:
        train()
        started.set()

threading.Thread(target=forever, daemon=True).start()
started.wait()
""")


def test_only_numpy_is_imported(python: Python) -> None:
    assert python("import sys, plait; print({'torch', 'sklearn', 'scipy'} & set(sys.modules))") == "set()\n"


def test_fits_leak_no_memory(python: Python) -> None:
    grown = python("""
import ctypes, gc, sys
import numpy as np
import plait as pl

class Usage(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]

def fit():
    g = pl.Graph()
    y = pl.dense(g.input("x", (pl.batch, 4)), "layer", 2)
    g.loss(pl.l2(y))
    model, feeds = pl.Model(g, threads=1), {"x": np.ones((8, 4))}
    pl.minimize(model, feeds, pl.Adam(1), on_step=lambda progress: progress.summary)
    model.eval(y, feeds)

def used_after(fits):
    for _ in range(fits):
        fit()
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Usage
    return np.array([mallinfo2().counts[7], sys.getallocatedblocks()])

before = used_after(300)
print(*(used_after(2000) - before) / 2000)
""")
    heap_bytes, python_objects = map(float, grown.split())
    assert heap_bytes < 16  # The least allocation takes 32.
    assert python_objects < 0.5


def test_the_command_and_its_helpers_come_with_it(tmp_path: Path) -> None:
    script = Path(sys.executable).with_name("plait")
    command = [str(script)] if script.exists() else [sys.executable, "-m", "plait"]
    assert subprocess.check_output([*command, "--version"], text=True) == f"plait {pl.__version__}\n"
    # This is a MAT file of version 4 with the one byte 7.
    (tmp_path / "byte.mat").write_bytes(np.array([50, 1, 1, 0, 2], "<i4").tobytes() + b"x\0\7")
    subprocess.run([*command, "convert", "byte.mat", "byte.npy"], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "byte.npy"), [[7]])
    assert_array_equal(pl.read_array(tmp_path / "byte.mat"), [[7]])
    assert subprocess.run([*command, "no-such-command"], capture_output=True).returncode == 2

"""Compares the package with the C++ headers, so that nothing new is left without a binding."""

import inspect
import re
from pathlib import Path

import pytest

import plait as pl

ROOT = Path(__file__).parents[2]
# These serve the authors of ops and of rewrite rules, who write C++.
FOR_OP_AUTHORS = {"apply", "apply_mixed", "backpropagate", "result_of", "chosen_branch", "new_value_of", "state_of"}
FOR_OP_AUTHORS |= {"live_ancestors", "ancestors_with_updates", "updates_in_training"}
RENAMED = {"with": "with_"}
# A nested struct's fields are keywords themselves. The next three concern memory that Python must not write to,
# and the last serves the checkpoints of the command line.
NOT_KEYWORDS = {"sliding", "execution", "map_files", "large_file_bytes", "streamed", "plain_table"}


def public_text() -> str:
    """All that plait.h includes, without comments."""
    headers = ["plait.h"]
    for header in headers:
        included = re.findall(r'#include "plait/(.*)"', (ROOT / header).read_text())
        headers += [name for name in included if name not in headers]
    return re.sub(r"//.*", "", "\n".join((ROOT / header).read_text() for header in headers))


def builders() -> list[tuple[str, str]]:
    """The name and the parameters of each free function that takes an Arg or gives values."""
    declared = re.findall(
        r"^(?:inline )?([\w:<>]+) (\w+)\(([^;{]*(?:\{[^;}]*\}[^;{]*)*?)\)\s*[;{]", public_text(), re.M
    )
    return [
        (name, parameters)
        for result, name, parameters in declared
        if (result in ("Value", "std::vector<Value>") or re.search(r"\b(Arg|Operand|Site site =)", parameters))
        and name not in FOR_OP_AUTHORS
    ]


def missing_keywords(struct: str, function: object) -> set[str]:
    body = re.search(rf"^struct {struct} \{{\n(.*?)^\}};", public_text(), re.M | re.S)
    assert body, struct
    fields = re.findall(r"^  (?!using|struct)[\w:].*?[ >](\w+)(?: = .*)?;", body[1], re.M)
    assert fields, struct
    keywords = re.findall(r"(\w+):", str(function.__doc__))
    return {RENAMED.get(field, field) for field in fields} - set(keywords) - NOT_KEYWORDS


def test_every_op_and_builder_is_bound_with_its_options() -> None:
    found = builders()
    assert {"sigmoid", "conv2d", "scan", "where", "lstm", "standardize", "sparse_autoencoder"} <= dict(found).keys()
    assert [name for name, _ in found if not hasattr(pl, name)] == []
    for name, parameters in found:
        for struct in re.findall(r"\w+Options", parameters):
            assert missing_keywords(struct, getattr(pl, name)) == set(), name


@pytest.mark.parametrize("name", ["Lbfgs", "Cg", "ProjectedGradient", "Sgd", "Adam", "MinibatchCg", "Alternating"])
def test_every_setting_of_a_method_is_a_keyword(name: str) -> None:
    assert missing_keywords(name, getattr(pl, name).__init__) == set()


def test_other_options_are_keywords() -> None:
    takers = {
        "TrainOptions": pl.minimize,
        "EarlyStopping": pl.EarlyStopping.__init__,
        "EncodingOptions": pl.table_encoder,
        "ModelOptions": pl.Model.__init__,
        "ProgramOptions": pl.Program.__init__,
        "ObjectiveOptions": pl.ModelObjective.__init__,
        "UpdateOptions": pl.Graph.update,
        "Adjustment": pl.Stepper.adjust,
        "DataOptions": pl.read_dataset,
        "OnnxOptions": pl.import_onnx,
        "GradientCheckOptions": pl.check_gradient,
    }
    assert {struct: names for struct, taker in takers.items() if (names := missing_keywords(struct, taker))} == {}


def test_every_name_has_a_docstring_and_a_stub() -> None:
    stub = (Path(pl.__file__).parent / "_core.pyi").read_text()
    for name, bound in vars(pl._core).items():
        if callable(bound) and not name.startswith("_"):
            assert re.search(rf"^(def|class) {name}\b", stub, re.M), name
            assert any(line and not line.startswith(name + "(") for line in str(inspect.getdoc(bound)).split("\n")), (
                name
            )
    assert "plait::" not in stub

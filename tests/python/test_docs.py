"""Runs the Python blocks of the manual. A page's blocks make one script, which runs in an empty folder.

Code that readers need not see lies between the lines `<!-- test: python` and `-->`.
"""

import re
from pathlib import Path

import pytest
from conftest import Python

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```|^<!-- test: python\n(.*?)^-->", re.M | re.S)
MARK = "<!-- test -->\n"


def script_of(page: Path) -> str:
    """The marked blocks, each at the line that it has in the page."""
    text, script = page.read_text(), ""
    for block in BLOCK.finditer(text):
        if block[2] is not None or text.endswith(MARK, 0, block.start()):
            script += "\n" * (text.count("\n", 0, block.start()) + 1 - script.count("\n")) + (block[1] or block[2])
    return script


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if script_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page_run(page: Path, python: Python) -> None:
    python(script_of(page))


def test_every_block_of_the_python_page_is_marked() -> None:
    text = (ROOT / "docs/python.md").read_text()
    assert text.count(MARK + "```python") == text.count("```python") > 0

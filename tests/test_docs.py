"""The manual's examples run, its links lead somewhere, and its table of ops is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphport.cli import cli
from graphport.ir.value import OPS
from graphport.mappings import tensorflow
from tests import judges
from tests.samples import floats

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page):
    """Python blocks share one namespace. Of shell blocks, the lines that are graphport commands are run."""
    namespace = {"__name__": "example"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(code, namespace)
        for line in re.findall(r"^graphport (.*)", code, re.M) if language == "sh" else ():
            result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
            assert result.exit_code == 0, (line, result.output)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """A folder with the fixtures, and tables that forget what an example adds to them."""
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tensorflow.table, "readers", dict(tensorflow.table.load().readers))
    yield
    for name in [name for name, op in OPS.items() if op.__module__ == "example"]:
        del OPS[name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, clone):
    run_examples(page)
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_example_plugin_computes_what_it_says(clone):
    import numpy as np
    import tensorflow as tf

    import graphport

    run_examples(ROOT / "docs" / "extending.md")
    x = floats(3)
    source = judges.graph_def(tf.exp, x)
    source.node[1].op, source.node[1].attr["limit"].f = "AcmeSoftClip", 2.0
    judges.assert_close(graphport.load(source).run({"x0": x})["y0:0"], 2 * np.tanh(x / 2))


def test_the_table_of_ops_is_current():
    script = "import scripts.generate_ops_page as ops; assert ops.page() == ops.PAGE.read_text()"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0, "run scripts/generate_ops_page.py"

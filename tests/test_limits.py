"""Huge and damaged models cost little time and memory."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from graphport import ops
from graphport.ir import Graph, constant
from graphport.passes import blocks
from tests.oversized import CONSTANTS, NESTINGS
from tests.samples import floats

REFUSALS = {
    "Const of text": "repeats one value",
    "Const as a shape": "too long to be a list of sizes",
    "Const as axes": "repeats one value",
    "loops that change shape": "nested too deeply",
    "frames that change shape": "nested too deeply",
    "too many frames": "nested more than 48 deep",
}
RECIPES = {
    "transposed": lambda w: ops.transpose(w, [2, 0, 1]),
    "scaled": lambda w: ops.transpose(w * constant(floats(50)), [1, 2, 0]) + constant(floats(40, 1, 1)),
    "narrowed": lambda w: ops.cast(ops.transpose(w, [2, 1, 0]), np.float16) * 2.0,
    "flattened": lambda w: ops.reshape(ops.transpose(w, [2, 0, 1]), [-1]),
}


def run_module(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1], timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    return json.loads(run_module("tests.oversized", tmp_path_factory.mktemp("oversized")))


@pytest.mark.parametrize("name", [*CONSTANTS, *NESTINGS])
def test_a_tiny_file_that_asks_for_much_converts_or_is_refused_under_caps(said, name):
    if name in REFUSALS:
        assert REFUSALS[name] in said[name][-1]
    else:
        assert said[name] == ["ok"] * 4


def test_a_slice_of_the_fuzzer():
    assert "1000 inputs" in run_module("checks.fuzz", "--count", 1000)


@pytest.mark.parametrize("size", [25, 700, 2500])
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_derived_weight_is_made_block_by_block(recipe, size, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", size)
    with Graph():
        value = RECIPES[recipe](constant(floats(30, 40, 50)))
    whole, done = value.constant.ravel(), 0
    tracemalloc.start()
    for block in blocks.blocks_of(value):
        assert (block == whole[done : done + block.size]).all()
        done += block.size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done == whole.size and peak < 200_000  # the weight has 240,000 bytes

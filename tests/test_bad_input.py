"""What goes wrong around a conversion, met as a user meets it: through the command and through the API."""

import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import graphport
from graphport.cli import cli
from graphport.formats.tensorflow_schema import message
from tests.onnx_models import parse

ROOT = Path(__file__).parents[1]
WEIGHT = np.arange(30_000, dtype=np.float32).reshape(2, -1)
MODEL = parse("net (float[n, 2] x) => (float[n, m] y) { y = MatMul(x, w) }", w=WEIGHT)
KINDS = ["m.onnx", "m.pb", "m"]
# The command, held up halfway through its weights until the test lets it go on.
HELD_UP = """
import os, sys
from graphport import cli, progress
from graphport.console import terminal

def report(stage, done=0, total=None, report=progress.report):
    report(stage, done, total)
    if done > 100_000 and not sys.stdin.closed:
        os.write(1, b"held\\n")
        sys.stdin.read()
        sys.stdin.close()

progress.report, terminal._PATIENCE = report, 0
cli.main()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Holds one model in each form, as `source.onnx`, `source.pb` and `source`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for source in ("source.onnx", "source.pb", "source"):
        graphport.convert(MODEL, source)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def works(path):
    model = graphport.load(path)
    (result,) = model.run(dict.fromkeys(model.inputs, np.float32([[1, 0]])), engine="numpy").values()
    return (result == WEIGHT[:1]).all()


def assert_refused(words, source, target):
    before = contents()
    result = CliRunner().invoke(cli, ["convert", source, target], catch_exceptions=False)
    assert result.exit_code == 1 and result.output.startswith("Error: ") and words in result.output
    with pytest.raises(graphport.GraphportError, match=words):
        graphport.convert(source, target)
    assert contents() == before


def held_up(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", HELD_UP, "convert", *arguments], **pipes | options)
    assert process.stdout.readline() == b"held\n"
    return process


@pytest.mark.parametrize("target", KINDS)
@pytest.mark.parametrize(
    ("source", "file", "words"),
    [
        ("source.onnx", "source.onnx", "damaged"),
        ("source.pb", "source.pb", "cut short"),
        ("source", "source/saved_model.pb", "cut short"),
        ("source", "source/variables/variables.index", "cut short"),
        ("source", "source/variables/variables.data-00000-of-00001", "too short"),
    ],
)
def test_a_truncated_source_leaves_the_old_target(source, file, words, target):
    graphport.convert(source, target)
    os.truncate(file, os.path.getsize(file) // 2)
    assert_refused(words, source, target)


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("source", "source/saved_model.pb"),
        ("source", "source/variables/variables.index"),
        ("source", "source/variables/variables.data-00000-of-00001"),
        ("split.onnx", "split.onnx.data"),
    ],
)
def test_a_git_lfs_pointer_in_place_of_any_file(source, file):
    graphport.convert(MODEL, "split.onnx", external_data=True)
    Path(file).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 120000\n")
    assert_refused("git lfs pull", source, "m.onnx")


@pytest.mark.parametrize("target", KINDS)
def test_a_folder_of_other_things_is_no_target(target):
    Path(target).mkdir()
    Path(target, "thesis.tex").write_text("years of work")
    assert_refused("folder", "source.onnx", target)


@pytest.mark.parametrize("target", ["notes.txt", *[f"notes.txt/{kind}" for kind in KINDS]])
def test_an_unrelated_file_is_no_target(target):
    Path("notes.txt").write_text("notes")
    assert_refused("notes.txt", "source.pb", target)


@pytest.mark.parametrize("target", ["m.tflite", "m.h5", "m.keras", "m.pt"])
def test_a_suffix_of_another_format_does_not_become_a_folder(target):
    assert_refused("does not write", "source.pb", target)


@pytest.mark.parametrize("target", ["x" * 300 + kind for kind in KINDS], ids=KINDS)
def test_a_name_that_the_system_rejects(target):
    assert_refused("too long", "source.pb", target)


@pytest.mark.parametrize("target", [*KINDS, "m.pbtxt"])
def test_odd_letters_a_new_folder_and_the_source_as_the_target(target):
    model = onnx.ModelProto.FromString(MODEL.SerializeToString())
    model.graph.input[0].name = model.graph.node[0].input[0] = "größe 入力"
    model.graph.output[0].name = model.graph.node[0].output[0] = "é é"
    onnx.save(model, "my 模型.ONNX", "protobuf")
    target = f"new földer/deeper/{target}"
    for source in ("my 模型.ONNX", target):
        assert CliRunner().invoke(cli, ["convert", source, target], catch_exceptions=False).exit_code == 0
        assert works(target)


def test_a_node_that_its_mapping_trips_over_is_named():
    graph = message("GraphDef").FromString(Path("source.pb").read_bytes())
    (product,) = [node for node in graph.node if node.op == "MatMul"]
    product.input[1] = product.input[0]
    product.op = "Conv2D"
    product.attr["strides"].list.i.append(1)
    product.attr["padding"].s = b"SAME"
    with pytest.raises(graphport.GraphportError, match=f"Node '{product.name}' .Conv2D.") as caught:
        graphport.load(graph)
    assert caught.value.__cause__ is not None


@pytest.mark.parametrize("target", [["m.onnx"], ["m.onnx", "--external-data"], ["m.pb"], ["m"]], ids=" ".join)
def test_a_full_disk(target):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    graphport.convert("source.onnx", target[0], external_data=len(target) > 1)
    before, command = contents(), [sys.executable, "-B", "-m", "graphport", "convert", "source.pb", *target]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files, timeout=120)
    assert (result.returncode, result.stderr) == (1, f"Error: Cannot write {target[0]}: File too large.\n")
    assert contents() == before


@pytest.mark.parametrize(
    ("target", "number"), [*[(kind, signal.SIGINT) for kind in KINDS], ("m.onnx", signal.SIGTERM)], ids=str
)
def test_ctrl_c_during_a_write(target, number):
    graphport.convert("source.onnx", target)
    before = contents()
    with held_up("source.pb", target, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert contents() != before
        process.send_signal(number)
        assert process.wait(60) == 1
        said = process.stderr.read()
    assert said.startswith(b"Error: Interrupted") and said.count(b"\n") == 1  # and no bar, since this is a pipe
    assert contents() == before


@pytest.mark.parametrize("target", KINDS)
def test_a_terminal_shows_the_progress(target, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with held_up("source.pb", target, stderr=terminal) as process, open(screen, "rb", 0) as shown:
        os.close(terminal)
        text = b""
        while not (b"Writing" in text and b"%" in text) and len(text) < 20_000:
            text += shown.read(1000)
        process.communicate(timeout=60)
    assert b"Writing" in text and b"%" in text and process.returncode == 0 and works(target)

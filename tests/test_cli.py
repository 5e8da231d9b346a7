"""The commands, as a user types them."""

import errno
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf
from click.testing import CliRunner

import graphport.exporter.onnx
from graphport.cli import cli
from tests import judges
from tests.samples import floats

ROOT = Path(__file__).parents[1]
PLUGIN = """
from graphport.extend import Attr, Elementwise, tensorflow

class Cube(Elementwise):
    gain: float = 1.0

    def expand(self, x):
        return x * x * x * self.gain

tensorflow.row("AcmeCube", op=Cube, gain=Attr("gain"), export=False)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds the fixture; returns what it printed."""
    monkeypatch.chdir(tmp_path)
    for name in ("shapes.pb", "shapes.npz"):
        Path(name).write_bytes((ROOT / "fixtures" / name).read_bytes())

    def invoke(line, status=0):
        result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def write_custom_graph(path, *kinds):
    graph = judges.graph_def(lambda x: [tf.exp(x, name=f"n{index}") for index in range(len(kinds))], floats(2))
    for node, kind in zip([node for node in graph.node if node.op == "Exp"], kinds):
        node.op, node.attr["gain"].f = kind, 2.0
    Path(path).write_bytes(graph.SerializeToString())


def test_help_does_not_load_numpy():
    script = (
        "import sys, graphport.cli as c; c.cli(['--help'], standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT).returncode == 0


def test_convert_ends_with_a_summary_unless_quiet(run):
    summary = run("convert shapes.pb out/shapes.onnx --verify")
    assert all(part in summary for part in ("opset 18", "image:0", "float32[?, 4]", "kB", "PASS"))
    assert run("convert shapes.pb out/shapes.onnx -q") == ""


def test_a_tf2onnx_command_line_works(run):
    run(
        "convert --graphdef shapes.pb --output m.onnx --inputs image:0[1,24,24,1] --outputs logits:0,net/relu1/Relu:0 "
        "--opset 15 --inputs-as-nchw image:0 --outputs-as-nchw net/relu1/Relu:0 --rename-inputs x --rename-outputs a,b "
        "--large_model"
    )
    model = graphport.load("m.onnx")
    assert {name: info.shape for name, info in (model.inputs | model.outputs).items()} == {
        "x": (1, 1, 24, 24),
        "a": (1, 4),
        "b": (1, 8, 24, 24),
    }
    assert onnx.load("m.onnx").opset_import[0].version == 15
    assert "--custom-op" in run("convert --input shapes.pb --output m.onnx --extra_opset a:1", 2)


def test_optional_inputs_can_be_fixed_or_required(run):
    def function(x):
        return x * tf.compat.v1.placeholder_with_default(2.0, [], "a") + tf.compat.v1.placeholder_with_default(
            1.0, [], "b"
        )

    Path("m.pb").write_bytes(judges.graph_def(function, floats(2)).SerializeToString())
    run("convert m.pb m.onnx --use_default a --ignore_default b")
    assert list(graphport.load("m.onnx").inputs) == ["x0:0", "b:0"] and not graphport.load("m.onnx").graph.defaults


@pytest.mark.parametrize(
    "line",
    ["convert shapes.pb", "convert shapes.pb m.onnx --input-shape image", "run shapes.pb --input-shape image=1,2.5"],
)
def test_wrong_usage_has_status_two(run, line):
    assert "Error:" in run(line, 2)


def test_unsupported_ops_are_all_listed_and_no_file_is_written(run):
    write_custom_graph("m.pb", "Foo", "Bar\x1b[2J", "Foo")
    message = run("convert m.pb m.onnx", 1)
    assert "Foo (2 nodes, such as 'n0')" in message and "Bar\\x1b[2J (1 node" in message and not Path("m.onnx").exists()
    facts = json.loads(run("inspect m.pb --json"))
    assert [(item["op"], item["count"]) for item in facts["unsupported"]] == [("Foo", 2), ("Bar\x1b[2J", 1)]
    assert list(facts["inputs"]) == ["x0:0"] and "\x1b" not in run("inspect m.pb")


def test_a_misspelt_name_gets_a_suggestion(run):
    assert "Did you mean 'logits'" in run("convert shapes.pb m.onnx --outputs logit", 1)
    assert "Conv2D" in run("ops conv2D", 1)


@pytest.mark.parametrize(
    ("error", "message"),
    [(OSError(errno.ENOSPC, "No space left on device"), "No space left"), (KeyboardInterrupt(), "Interrupted")],
)
def test_a_full_disk_or_ctrl_c_leaves_the_old_target(run, monkeypatch, error, message):
    def fail_halfway(pieces, file):
        file.write(b"half")
        raise error

    Path("m.onnx").write_text("old")
    monkeypatch.setattr(graphport.exporter.onnx, "write_pieces", fail_halfway)
    assert message in run("convert shapes.pb m.onnx", 1)
    assert Path("m.onnx").read_text() == "old" and len(list(Path().iterdir())) == 3


def test_an_unwritable_target_gets_a_message_and_debug_the_traceback(run):
    assert run("convert shapes.pb shapes.npz/m.onnx", 1).startswith("Error: Cannot write")
    with pytest.raises(graphport.GraphportError):
        run("convert shapes.pb shapes.npz/m.onnx --debug")


def test_inspect_shows_op_objects_with_their_iargs(run):
    text = run("inspect shapes.pb --nodes")
    assert "Conv2D" in text and "mean iargs=[1, 2]" in text and "Everything can be converted" in text


@pytest.mark.parametrize(("last", "converts"), [(tf.abs, True), (tf.identity, False)])
def test_inspect_and_convert_agree_on_complex_numbers(run, last, converts):
    Path("m.pb").write_bytes(judges.graph_def(lambda x: last(tf.signal.rfft(x)), floats(8)).SerializeToString())
    assert ("Everything can be converted" in run("inspect m.pb")) == converts
    run("convert m.pb m.onnx", int(not converts))


def test_run_reads_and_writes_array_files(run):
    run("run shapes.pb -i shapes.npz -o out.npz --engine numpy")
    assert np.load("out.npz")["logits:0"].argmax(1).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert run("run shapes.pb --seed 1") == run("run shapes.pb --seed 1") != run("run shapes.pb --seed 2")
    np.save("pickled.npy", np.array([{}], object))
    assert "never loaded" in run("run shapes.pb pickled.npy", 1)


def test_verify_roundtrip_and_grad(run):
    run("convert shapes.pb m.onnx")
    assert json.loads(run("verify shapes.pb m.onnx --json --report r.html"))["ok"] and Path("r.html").exists()
    assert "FAIL" in run("verify shapes.pb m.onnx --tolerance 1e-12", 1)
    assert [line.split()[0] for line in run("roundtrip m.onnx missing.onnx", 1).splitlines()] == ["ok", "FAILED"]
    assert "grad/image:0" in run("grad shapes.pb g.onnx --of logits --wrt image")


def test_ops_shows_names_and_property_mappings(run):
    assert "ConcatV2: axis <- input -1" in run("ops concat")
    assert "BatchMatrixSetDiag" in run("ops MatrixSetDiagV3")
    assert {"Conv2D", "Gemm"} <= {row["name"] for row in json.loads(run("ops --json"))}


def in_another_process(line):
    """A plugin changes the tables for good."""
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from graphport.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, *shlex.split(line)], check=True)


def test_a_plugin_adds_an_op_and_another_is_passed_through(run):
    Path("acme.py").write_text(PLUGIN)
    write_custom_graph("m.pb", "AcmeCube", "AcmeOther")
    in_another_process("convert m.pb m.onnx --plugin acme --custom-op AcmeOther:com.acme")
    (other,) = [node for node in onnx.load("m.onnx").graph.node if node.domain == "com.acme"]
    assert (other.op_type, other.attribute[0].f) == ("AcmeOther", 2)
    assert graphport.load("m.onnx", outputs=["y0:0"]).run({"x0:0": [1, 2]})["y0:0"].tolist() == [2, 16]


def test_an_installed_plugin_is_found_by_its_entry_point(run):
    Path("acme.py").write_text(PLUGIN)
    Path("acme-1.dist-info").mkdir()
    Path("acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    Path("acme-1.dist-info/entry_points.txt").write_text("[graphport.plugins]\nacme = acme\n")
    write_custom_graph("m.pb", "AcmeCube")
    in_another_process("convert m.pb m.onnx")
    assert graphport.load("m.onnx").run({"x0:0": [1, 2]})["y0:0"].tolist() == [2, 16]

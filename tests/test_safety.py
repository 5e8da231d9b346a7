"""What `verify` does not hand to TensorFlow. Every graph here touches only the test's own folder."""

import numpy as np
import pytest
import tensorflow as tf

import graphport
from graphport import GraphportError, UnsupportedError
from graphport.formats.tensorflow_schema import message, op_defs
from graphport.verification.safety import require_harmless
from graphport.verification.sides import CannotJudge
from tests import judges

X = np.float32([1, 2])
v1 = tf.compat.v1


def after(effect, x):
    with tf.control_dependencies([effect]):
        return x * 2


EFFECTS = {
    "WriteFile": lambda path: tf.io.write_file(path, "text"),
    "ReadFile": tf.io.read_file,
    "SaveV2": lambda path: tf.raw_ops.SaveV2(prefix=path, tensor_names=["a"], shape_and_slices=[""], tensors=[1]),
    "PrintV2": lambda path: tf.print("text", output_stream=f"file://{path}"),
    "PyFunc": lambda path: tf.numpy_function(lambda: open(path, "w").close(), [], []),
}
PLACES = {
    "top": lambda effect, x: after(effect(), x),
    "function": lambda effect, x: tf.function(lambda x: after(effect(), x), autograph=False)(x),
    "branch": lambda effect, x: tf.cond(x[0] > 0, lambda: after(effect(), x), lambda: x),
    "loop": lambda effect, x: tf.while_loop(lambda x: x[0] < 9, lambda x: [after(effect(), x)], [x]),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", EFFECTS)
def test_an_effect_is_found_anywhere(kind, place, tmp_path):
    graph = judges.graph_def(lambda x: PLACES[place](lambda: EFFECTS[kind](str(tmp_path / "written")), x), X)
    with pytest.raises(UnsupportedError, match=f"{kind}. could touch files"):
        graphport.verify(graph, graph, outputs=["y0"])
    assert not any(tmp_path.iterdir())


def test_no_op_passes_because_the_mapping_table_names_it():
    words = ("File", "PyFunc", "Save", "Restore", "Reader", "Writer", "Checkpoint", "Dataset", "XlaCallModule")
    for kind in [kind for kind in op_defs() if any(word in kind for word in words)]:
        with pytest.raises(UnsupportedError):
            require_harmless(message("GraphDef")(node=[{"name": "y", "op": kind}]), ["y:0"], ())


def test_a_fed_node_still_runs_for_a_control_edge():
    nodes = [{"name": "r", "op": "ReadFile"}, {"name": "y", "op": "Identity", "input": ["r"]}]
    assert require_harmless(message("GraphDef")(node=nodes), ["y:0"], ["r:0"]) == {"y"}
    nodes[1]["input"].append("^r")
    with pytest.raises(UnsupportedError, match="ReadFile"):
        require_harmless(message("GraphDef")(node=nodes), ["y:0"], ["r:0"])


@pytest.mark.parametrize("step", ["restore", "init"])
def test_an_effect_while_a_saved_model_loads(step, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2])
        y, write = x * tf.Variable(X), tf.io.write_file(str(tmp_path / "written"), "text")
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        if step == "restore":
            saver.saver_def.restore_op_name = tf.group(
                session.graph.get_operation_by_name(saver.saver_def.restore_op_name), write
            ).name
        builder = v1.saved_model.Builder(str(tmp_path / "m"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        main_op = write if step == "init" else None
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=main_op, saver=saver)
        builder.save()
    with pytest.raises(GraphportError, match="WriteFile"):
        graphport.verify(tmp_path / "m", tmp_path / "m")
    assert not (tmp_path / "written").exists()


def test_loading_reads_the_models_own_files(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    model = tf.Module()
    model.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.int64, -1, tf.string, -2), "?"
    )
    model.shift = tf.Variable(1, dtype=tf.int64)
    serve = tf.function(lambda x: model.table.lookup(x - model.shift), input_signature=[tf.TensorSpec([2], tf.int64)])
    tf.saved_model.save(model, str(tmp_path / "m"), serve)
    report = graphport.verify(tmp_path / "m", tmp_path / "m", {"x": [1, 2]})
    assert report.ok and not any("NumPy" in note for note in report.notes), report.notes


def test_loading_reads_no_other_file():
    nodes = [{"name": "path", "op": "Const"}, {"name": "load", "op": "RestoreV2", "input": ["path"]}]
    require_harmless(message("GraphDef")(node=nodes), ["load"], ["path:0"], may_load=True)
    with pytest.raises(CannotJudge, match="own choice"):
        require_harmless(message("GraphDef")(node=nodes), ["load"], (), may_load=True)

"""SavedModels, checkpoints, Keras files and live objects."""

import os
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

import graphport
from graphport import GraphportError, UnsupportedError
from graphport.formats.checkpoint import Checkpoint
from tests.judges import assert_close, in_onnxruntime

v1 = tf.compat.v1
X = np.float32([[1, -2, 3], [0.5, 4, -1]])
W = np.arange(1200, dtype=np.float32).reshape(3, 400) / 100
MATRIX = tf.TensorSpec([None, 3], name="x")


def run(source, feeds, **options):
    return graphport.load(source, **options).run(feeds, engine="numpy")


class Twins(tf.Module):
    def __init__(self):
        self.first, self.second = tf.Variable(W, name="w"), tf.Variable(-2 * W, name="w")

    @tf.function(input_signature=[MATRIX])
    def both(self, x):
        hidden = tf.matmul(x, self.first, name="hidden")
        return {"plain": hidden + 1, "other": tf.nn.relu(x @ self.second)}

    @tf.function(input_signature=[MATRIX, tf.TensorSpec([], tf.string, "path")])
    def reading(self, x, path):
        return {"double": x * 2, "text": tf.io.read_file(path)}


BOTH = {"other": np.maximum(X @ (-2 * W), 0), "plain": X @ W + 1}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("saved") / "a modèl", Twins()
    tf.saved_model.save(model, str(folder), {"serving_default": model.both, "reading": model.reading})
    return folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


@pytest.mark.parametrize(
    "part", ["", "saved_model.pb", "variables", "variables/variables", "variables/variables.index"]
)
def test_any_part_names_the_saved_model(saved, part):
    assert_close(run(saved / part, {"x": X}), BOTH)


def test_converting_does_not_import_tensorflow(saved, tmp_path):
    script = "import graphport, sys; graphport.convert(*sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, saved, tmp_path / "m.onnx"], check=True)
    assert_close(in_onnxruntime(tmp_path / "m.onnx", {"x": X}), BOTH)


def test_text_saved_model(copy):
    message = saved_model_pb2.SavedModel.FromString((copy / "saved_model.pb").read_bytes())
    (copy / "saved_model.pb").unlink()
    (copy / "saved_model.pbtxt").write_text(text_format.MessageToString(message))
    assert_close(run(copy, {"x": X}), BOTH)
    with pytest.raises(GraphportError, match="by its path"):
        graphport.load(message)


def test_wrong_choices_list_the_right_ones(saved):
    with pytest.raises(GraphportError, match="reading, serving_default.*Did you mean 'reading'"):
        graphport.load(saved, signature="readin")
    with pytest.raises(GraphportError, match="Choose 'serve'"):
        graphport.load(saved, tags=["train"])
    with pytest.raises(GraphportError, match="Did you mean 'plain'"):
        graphport.load(saved, outputs=["plane"])


def test_cutting_a_signature(saved):
    model = graphport.load(saved, outputs=["plain"], input_shapes={"x": [2, 3]})
    assert model.outputs["plain"].shape == (2, 400)
    assert_close(run(saved, {"x": X}, outputs=["hidden"]), {"hidden:0": X @ W})
    model = graphport.load(saved, inputs=["hidden"], outputs=["plain"])
    assert list(model.inputs) == ["hidden:0"]
    assert_close(model.run({"hidden": W}), {"plain": W + 1})


def test_an_output_that_is_left_out_may_be_unsupported(saved):
    with pytest.raises(UnsupportedError, match="ReadFile.*reads or writes files"):
        graphport.load(saved, signature="reading")
    assert_close(run(saved, {"x": X}, signature="reading", outputs=["double"]), {"double": X * 2})


def test_gradients_can_name_a_variable(tmp_path):
    model = tf.Module()
    model.kernel = tf.Variable(W, name="kernel")
    tf.saved_model.save(model, str(tmp_path), tf.function(lambda x: {"y": x @ model.kernel}, input_signature=[MATRIX]))
    (grad,) = graphport.load(tmp_path).gradients("y", ["kernel"]).run({"x": X}).values()
    assert_close(grad, X.T @ np.ones((2, 400), np.float32))


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("variables.index", None, "lacks its variables"),
        ("variables.data-00000-of-00001", None, "data file .* is missing"),
        ("variables.index", lambda data: data[:-9], "damaged"),
        ("variables.index", lambda data: data[:20] + b"?" + data[21:], "checksum"),
        ("variables.data-00000-of-00001", lambda data: data[:100], "too short"),
        ("variables.data-00000-of-00001", lambda data: data[:99] + b"?" + data[100:], "checksum"),
    ],
)
def test_damaged_variables(copy, name, damage, words):
    path = copy / "variables" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(GraphportError, match=words):
        graphport.load(copy)


def test_sharded_and_sliced_variables(tmp_path):
    model = Twins()
    policy = tf.train.experimental.MaxShardSizePolicy(1000)
    tf.saved_model.save(
        model, str(tmp_path), model.both, tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    )
    assert len(list(tmp_path.glob("variables/*.data-*"))) > 4
    assert_close(run(tmp_path, {"x": X}), BOTH)


def test_checkpoint_of_every_kind_of_tensor(tmp_path):
    arrays = {
        "text": np.array([[b"", b"a" * 200], [b"\xff", b"bc"]], object),
        "half": W.astype(tf.bfloat16.as_numpy_dtype),
        "empty": np.zeros((0, 2), np.int64),
        **{f"scalar/{index}": np.array(index * 1j) for index in range(40)},
    }
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "c"),
        tensor_names=list(arrays),
        shape_and_slices=[""] * len(arrays),
        tensors=[tf.constant(array) for array in arrays.values()],
    )
    checkpoint = Checkpoint(tmp_path / "c")
    assert_close({key: checkpoint.read(key.encode()) for key in arrays}, arrays)
    assert not checkpoint.read(b"half").flags.owndata


def old_model(resource):
    def start(shape, dtype, partition_info):
        return tf.slice(W, partition_info.var_offset, shape)

    x = v1.placeholder(tf.float32, [None, 3], "x")
    parts = v1.get_variable(
        "w", W.shape, initializer=start, partitioner=v1.fixed_size_partitioner(3, 1), use_resource=resource
    )
    bias = v1.get_variable("b", initializer=0.5, use_resource=resource)
    y = tf.add(x @ tf.convert_to_tensor(parts), bias, "y")
    return x, y, {"renamed": bias, "w": parts}


@pytest.mark.parametrize(("resource", "version"), [(False, 1), (False, 2), (True, 2)])
def test_meta_graph_with_its_checkpoint(tmp_path, resource, version):
    with tf.Graph().as_default(), v1.Session() as session:
        saver = v1.train.Saver(old_model(resource)[2], write_version=version)
        session.run(v1.global_variables_initializer())
        saver.save(session, str(tmp_path / "model.ckpt"), global_step=1)
        saver.save(session, str(tmp_path / "model.ckpt"), global_step=2, write_meta_graph=False)
        with pytest.raises(UnsupportedError, match="no value for this variable; name the SavedModel"):
            graphport.load(session.graph_def)
    names = ["", "checkpoint", "model.ckpt-1", "model.ckpt-2", "model.ckpt-1.meta"]
    for name in names if version == 1 else [*names, "model.ckpt-1.index"]:
        assert_close(run(tmp_path / name, {"x": X}), {"y:0": X @ W + 0.5})
    (tmp_path / "model.ckpt-1.meta").unlink()
    with pytest.raises(GraphportError, match="weights but no graph"):
        graphport.load(tmp_path / "model.ckpt-2")


def test_old_saved_model_with_tags_and_an_asset(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"a\t7\r\nb\t8\r\n")
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    with tf.Graph().as_default(), v1.Session() as session:
        x, y, _ = old_model(resource=False)
        word = v1.placeholder(tf.string, [None])
        filler = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, 0, tf.int64, 1)
        outputs = {"scores": y, "id": tf.lookup.StaticHashTable(filler, -1).lookup(word)}
        session.run(v1.global_variables_initializer())
        builder.add_meta_graph_and_variables(session, ["train"])
        signature = v1.saved_model.predict_signature_def({"rows": x, "word": word}, outputs)
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph(["serve"], {"predict": signature}, assets, main_op=v1.tables_initializer())
    builder.save()
    (tmp_path / "words.txt").unlink()
    results = run(tmp_path / "m", {"rows": X, "word": np.array([b"b", b"?"], object)})
    assert_close(results, {"scores": X @ W + 0.5, "id": np.int64([8, -1])})
    assert "y:0" in graphport.load(tmp_path / "m", outputs=["y"], tags=["train"]).outputs


@pytest.fixture
def with_asset(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\nc\n")
    model = tf.Module()
    model.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1, value_index_offset=2), 0
    )
    serve = tf.function(lambda w: {"id": model.table[w]}, input_signature=[tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(model, str(tmp_path / "m"), serve)
    return tmp_path / "m"


def test_a_cache_where_every_file_is_a_link(with_asset, tmp_path):
    (tmp_path / "blobs").mkdir()
    for index, path in enumerate([path for path in with_asset.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(tmp_path / "blobs" / str(index)))
    assert_close(run(with_asset, {"w": np.array([b"c", b"?"], object)}), {"id": np.int64([4, 0])})


def test_assets_stay_in_the_folder(with_asset, tmp_path):
    (with_asset / "assets/words.txt").unlink()
    with pytest.raises(GraphportError, match="asset is missing"):
        graphport.load(with_asset)
    os.symlink(tmp_path / "words.txt", with_asset / "assets/words.txt")
    with pytest.raises(GraphportError, match="link .* leaves it"):
        graphport.load(with_asset)
    message = saved_model_pb2.SavedModel.FromString((with_asset / "saved_model.pb").read_bytes())
    for name in ("../../words.txt", str(tmp_path / "words.txt")):
        message.meta_graphs[0].asset_file_def[0].filename = name
        (with_asset / "saved_model.pb").write_bytes(message.SerializeToString())
        with pytest.raises(GraphportError, match="must lie in the model's folder"):
            graphport.load(with_asset)


@pytest.mark.parametrize("suffix", [None, ".keras", ".h5"])
def test_keras(tmp_path, suffix):
    source = model = keras.Sequential([keras.Input([3], name="x"), keras.layers.Dense(2, "tanh")])
    if suffix:
        model.save(tmp_path / f"m{suffix}")
        source = (tmp_path / f"m{suffix}").rename(tmp_path / "no suffix")
    assert_close(run(source, {"x": X}), {"output_0": model(X).numpy()})


def test_a_stateful_keras_model():
    model = keras.Sequential([keras.Input(batch_shape=[1, 2, 3], name="x"), keras.layers.SimpleRNN(2, stateful=True)])
    imported, state = graphport.load(model, explicit_state=True), {}
    for _ in range(2):
        results = imported.run({"x": X[None], **state})
        assert_close(results.pop("output_0"), model(X[None]).numpy())
        state = {name.removeprefix("new_"): data for name, data in results.items()}


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_code_in_a_keras_file_is_not_run(tmp_path, suffix):
    keras.Sequential([keras.Input([3]), keras.layers.Lambda(lambda x: x + 1)]).save(tmp_path / f"m{suffix}")
    with pytest.raises(GraphportError, match="arbitrary code"):
        graphport.load(tmp_path / f"m{suffix}")


def test_live_functions():
    model = Twins()
    assert_close(run(model.both, {"x": X}), BOTH)
    function = tf.function(lambda x: x @ model.first)
    assert_close(run(function.get_concrete_function(MATRIX), {"x": X}), {"output_0": X @ W})
    model.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3], [4]), 0)
    finding = tf.function(lambda key: model.table[key], input_signature=[tf.TensorSpec([], tf.int32)])
    assert run(finding, {"key": np.int32(3)})["output_0"] == 4
    with pytest.raises(GraphportError, match="input_signature"):
        graphport.load(function)
    with pytest.raises(GraphportError, match="Cannot load a dict"):
        graphport.load({})

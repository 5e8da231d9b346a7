"""Weights in a file of their own, on the way in and out."""

from pathlib import Path

import onnx
import pytest

import graphport
from graphport import GraphportError
from graphport.exporter import export_graph
from graphport.exporter import onnx as onnx_exporter
from tests import judges
from tests.onnx_models import parse
from tests.samples import floats

FEEDS = {"x": floats(2, 30)}


def network(seed=0):
    text = "net (float[n, 30] x) => (float[n, 600] y) { h = MatMul(x, small) y = MatMul(h, large) }"
    return parse(text, small=floats(30, 501, seed=seed), large=floats(501, 600, seed=seed))


def save(source, path, external_data=True):
    return export_graph(graphport.load(source).graph, path, external_data=external_data)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_is_network(path, seed=0):
    expected = judges.in_onnxruntime(network(seed), FEEDS)
    judges.assert_close(judges.in_onnxruntime(path, FEEDS), expected)
    judges.assert_close(graphport.load(path).run(FEEDS, engine="numpy"), expected)


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())


@pytest.fixture
def path(tmp_path):
    return save(network(), tmp_path / "folder" / "model.onnx").path


def test_weights_are_aligned(path):
    assert_is_network(path)
    small, large = onnx.load(path, load_external_data=False).graph.initializer
    assert [int(tensor.external_data[1].value) for tensor in (small, large)] == [0, 1 << 16]


def test_a_model_that_one_file_cannot_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_exporter, "MESSAGE_LIMIT", 100_000)
    written = save(network(), tmp_path / "model.onnx", None)
    assert written.size == sum(map(len, contents(tmp_path).values())) and len(contents(tmp_path)) == 2
    with pytest.raises(GraphportError, match="needs external data"):
        save(network(), tmp_path / "model.onnx", False)


def test_writing_again_replaces_the_data(path):
    before = contents(path.parent)
    save(path, path)
    assert contents(path.parent) == before
    save(network(1), path)
    assert_is_network(path, 1)
    assert [len(data) for data in contents(path.parent).values()] == [len(data) for data in before.values()]


@pytest.mark.parametrize("step", range(4))
def test_an_interruption_leaves_the_earlier_pair(path, step, monkeypatch):
    before, rename, steps = contents(path.parent), Path.rename, iter(range(99))

    def interrupted(origin, destination):
        rename(origin, destination)
        if next(steps) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(network(1), path)
    assert contents(path.parent) == before


def test_the_data_of_a_renamed_source_is_not_overwritten(path):
    source = path.rename(path.with_name("original.onnx"))
    with pytest.raises(GraphportError, match="would destroy the weights"):
        save(source, path)
    assert_is_network(source)


def test_data_written_by_the_onnx_package(tmp_path):
    onnx.save(network(), tmp_path / "model.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    assert_is_network(tmp_path / "model.onnx")


def test_missing_and_short_data(path):
    data = path.with_name("model.onnx.data")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(GraphportError, match="'model.onnx.data' is too short"):
        graphport.load(path)
    data.unlink()
    with pytest.raises(GraphportError, match="is missing. Put the file 'model.onnx.data'"):
        graphport.load(path)
    with pytest.raises(GraphportError, match="load the model by its path"):
        graphport.load(onnx.load(path, load_external_data=False))


@pytest.mark.parametrize("location", ["../outside", "inner/../../outside", "..\\outside", "absolute", "link", ""])
def test_data_cannot_lie_outside_the_folder(path, location):
    outside = path.with_name("model.onnx.data").rename(path.parent.with_name("outside"))
    path.with_name("link").symlink_to(outside)
    relocate(path, str(outside) if location == "absolute" else location)
    with pytest.raises(GraphportError, match="must lie in the model's folder"):
        graphport.load(path)


def test_a_cache_in_which_both_files_are_links(path, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for index, file in enumerate(sorted(path.parent.iterdir())):
        (tmp_path / "snapshot" / file.name).symlink_to(file.rename(file.with_name(f"blob{index}")))
    results = graphport.load(tmp_path / "snapshot" / "model.onnx").run(FEEDS, engine="numpy")
    judges.assert_close(results, judges.in_onnxruntime(network(), FEEDS))

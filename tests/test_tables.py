"""The generated tables against the installed TensorFlow and ONNX Runtime. A newer release may add to them."""

import json
from itertools import product

import pytest
from google.protobuf import descriptor_pb2

from graphport.formats.tensorflow_schema import message, op_defs
from scripts import generate_tables


def stored(name):
    return (generate_tables.DATA / name).read_bytes()


def fields_in(data):
    def fields(prefix, messages):
        for proto in messages:
            name = f"{prefix}.{proto.name}"
            yield from ((name, field.name, field.number, field.type, field.type_name) for field in proto.field)
            yield from fields(name, proto.nested_type)

    files = descriptor_pb2.FileDescriptorSet.FromString(data).file
    return {field for file in files for field in fields(file.package, file.message_type)}


def test_messages():
    assert fields_in(stored("tensorflow_messages.binpb")) <= fields_in(generate_tables.tensorflow_messages())


def test_ops():
    installed = {op.name: op for op in message("OpList").FromString(generate_tables.tensorflow_ops()).op}
    for name, ours in op_defs().items():
        theirs = installed[name]
        for side in ("input_arg", "output_arg"):
            assert [a.name for a in getattr(ours, side)] == [a.name for a in getattr(theirs, side)], name
        attributes = {attribute.name: attribute for attribute in theirs.attr}
        for attribute in ours.attr:
            other = attributes.pop(attribute.name)
            assert (attribute.type, attribute.default_value) == (other.type, other.default_value), name
            assert set(attribute.allowed_values.list.type) <= set(other.allowed_values.list.type) or (
                not other.allowed_values.list.type
            ), name
        assert all(added.HasField("default_value") for added in attributes.values()), name


def kernels_in(entries):
    """Each as its first opset, if it has one, and one dtype's bit per type parameter."""
    for entry in entries:
        opset, masks = (entry[0], entry[2]) if isinstance(entry, list) else (None, entry)
        bits = [[(name, 1 << n) for n in range(mask.bit_length()) if mask >> n & 1] for name, mask in masks.items()]
        yield from ((opset, choice) for choice in product(*bits))


@pytest.mark.parametrize("name", ["tensorflow_kernels.json", "onnxruntime_kernels.json"])
def test_kernels(name):
    installed = json.loads(generate_tables.TABLES[name]())
    for op, entries in json.loads(stored(name)).items():
        if entries != installed[op] and installed[op] != [{}]:
            assert set(kernels_in(entries)) <= set(kernels_in(installed[op])), op

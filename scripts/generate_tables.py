"""Write the facts that graphport needs about TensorFlow and ONNX Runtime, so that it never has to import them.

python scripts/generate_tables.py
"""

import importlib
import json
from pathlib import Path

DATA = Path(__file__).parents[1] / "graphport" / "formats" / "data"
ROOT_MESSAGES = [
    "tensorflow.core.protobuf.saved_model_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.protobuf.trackable_object_graph_pb2",
    "tensorflow.core.util.saved_tensor_slice_pb2",
]


def tensorflow_messages():
    """The message descriptors, each file after those that it depends on."""
    from google.protobuf import descriptor_pb2

    files = {}

    def visit(descriptor):
        for dependency in descriptor.dependencies:
            visit(dependency)
        files[descriptor.name] = descriptor_pb2.FileDescriptorProto.FromString(descriptor.serialized_pb)
        files[descriptor.name].ClearField("options")

    for module in ROOT_MESSAGES:
        visit(importlib.import_module(module).DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString(deterministic=True)


def tensorflow_ops():
    """Every op's arguments and attributes, without prose."""
    from tensorflow.core.framework import op_def_pb2
    from tensorflow.python.client import pywrap_tf_session as session

    registered = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList()))
    public = sorted((op for op in registered.op if not op.name.startswith("_")), key=lambda op: op.name)
    for op in public:
        op.ClearField("summary")
        if op.HasField("deprecation"):
            op.deprecation.ClearField("explanation")
        for part in (op, *op.input_arg, *op.output_arg, *op.attr):
            part.ClearField("description")
    return op_def_pb2.OpList(op=public).SerializeToString(deterministic=True)


def tensorflow_kernels():
    """Op -> the alternatives {type attribute: a bit mask of dtype numbers} that have a CPU kernel."""
    from tensorflow.python.framework.kernels import get_all_registered_kernels

    kernels = {}
    for kernel in get_all_registered_kernels().kernel:
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label and not kernel.op.startswith("_"):
            masks = {c.name: sum({1 << n for n in c.allowed_values.list.type}) for c in kernel.constraint}
            kernels.setdefault(kernel.op, []).append(dict(sorted(masks.items())))
    return _as_json({op: _merged(alternatives) for op, alternatives in kernels.items()})


def _merged(alternatives):
    """Those that differ in one attribute only become one."""
    for name in sorted({name for masks in alternatives for name in masks}):
        groups = {}
        for masks in alternatives:
            group = groups.setdefault(str({k: k == name or mask for k, mask in masks.items()}), masks)
            if name in masks:
                group[name] |= masks[name]
        alternatives = list(groups.values())
    return alternatives if all(alternatives) else [{}]


def _as_json(kernels):
    lines = [
        f"{json.dumps(op)}:{json.dumps(sorted(kernels[op], key=str), separators=(',', ':'))}" for op in sorted(kernels)
    ]
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def onnxruntime_kernels():
    """Op -> [first opset, last opset, {type parameter: a bit mask of ONNX element types}], for the CPU."""
    import onnx
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    bits = {f"tensor({name.lower()})": 1 << number for name, number in onnx.TensorProto.DataType.items()}
    kernels = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "" and kernel.version_range[1] >= 13:
            masks = {key: sum({bits.get(t, 0) for t in types}) for key, types in kernel.type_constraints.items()}
            kernels.setdefault(kernel.op_name, []).append([*kernel.version_range, dict(sorted(masks.items()))])
    return _as_json(kernels)


TABLES = {
    "tensorflow_messages.binpb": tensorflow_messages,
    "tensorflow_ops.binpb": tensorflow_ops,
    "tensorflow_kernels.json": tensorflow_kernels,
    "onnxruntime_kernels.json": onnxruntime_kernels,
}

if __name__ == "__main__":
    DATA.mkdir(exist_ok=True)
    for name, make in TABLES.items():
        (DATA / name).write_bytes(make())

"""Small ONNX models from the standard's text syntax."""

import onnx


def parse(graph, opset=18, ir_version=10, domains="", **weights):
    """`graph` is the text of a graph, and maybe of functions after it. Keywords are initializers."""
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}{domains}]>\n{graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in weights.items())
    return model


def kinds(model):
    return [node.op_type for node in model.graph.node]

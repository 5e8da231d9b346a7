"""Small ONNX models from the standard's text syntax."""

import onnx


def parse(graph, opset=18, ir_version=10, domains="", **weights):
    """`graph` is the text of a graph, and maybe of functions after it. Keywords are initializers."""
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}{domains}]>\n{graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in weights.items())
    _drop_empty_domains(model.graph)
    return model


def _drop_empty_domains(graph):
    """The parser writes them out, which would make equal nodes compare unequal."""
    for node in graph.node:
        if not node.domain:
            node.ClearField("domain")
        for attribute in node.attribute:
            _drop_empty_domains(attribute.g)


def kinds(model):
    return [node.op_type for node in model.graph.node]

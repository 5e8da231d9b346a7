"""Graphs that stress one dimension of the converter: depth, width, or the number of functions."""

from graphport.formats.tensorflow_schema import message

FLOAT = 1
KINDS = ("AddV2", "Tanh", "Mul", "Relu")


def add_node(nodes, name, kind, *inputs):
    node = nodes.add(name=name, op=kind, input=inputs)
    node.attr["dtype" if kind == "Placeholder" else "T"].type = FLOAT
    return node


def start():
    graph = message("GraphDef")()
    graph.versions.producer = 2000
    shape = add_node(graph.node, "x", "Placeholder").attr["shape"].shape
    shape.dim.add(size=-1), shape.dim.add(size=8)
    return graph


def chain(count):
    graph, last = start(), "x"
    for index in range(count):
        kind = KINDS[index % 4]
        last = add_node(graph.node, f"n{index}", kind, last, *["x"] * (kind in ("AddV2", "Mul"))).name
    return graph


def wide(count):
    """Half the nodes read the one input, each with a constant of its own; one node joins them all."""
    graph = start()
    for index in range(count // 2):
        value = graph.node.add(name=f"c{index}", op="Const")
        value.attr["dtype"].type = value.attr["value"].tensor.dtype = FLOAT
        value.attr["value"].tensor.float_val.append(index + 2)
        add_node(graph.node, f"n{index}", "Mul", "x", f"c{index}")
    add_node(graph.node, "sum", "AddN", *[f"n{index}" for index in range(count // 2)]).attr["N"].i = count // 2
    return graph


def functions(count):
    """A chain of calls, each to a function of its own with three nodes."""
    graph, last = start(), "x"
    for index in range(count // 4):
        function = graph.library.function.add()
        function.signature.name = f"f{index}"
        function.signature.input_arg.add(name="a", type=FLOAT), function.signature.output_arg.add(name="b", type=FLOAT)
        add_node(function.node_def, "t", "Tanh", "a")
        add_node(function.node_def, "m", "Mul", "t:y:0", "a")
        add_node(function.node_def, "i", "Identity", "m:z:0")
        function.ret["b"] = "i:output:0"
        call = graph.node.add(name=f"call{index}", op="PartitionedCall", input=[last])
        call.attr["f"].func.name, last = f"f{index}", call.name
        call.attr["Tin"].list.type.append(FLOAT), call.attr["Tout"].list.type.append(FLOAT)
    return graph


SHAPES = {"chain": chain, "wide": wide, "functions": functions}

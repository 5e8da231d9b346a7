"""The graph of Python objects that `tf.saved_model.load` builds: variables, a signature and a callable."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from graphport.exporter.tensorflow.variables import Variable
from graphport.formats.tensorflow_encoding import encode_shape, type_number
from graphport.formats.tensorflow_schema import message
from graphport.ir import Value

SIGNATURE = "serving_default"
_ROOT, _VARIABLES, _TRAINABLE, _SIGNATURES, _SERVE, _CALL, _FIRST_VARIABLE = range(7)  # the objects' numbers
_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")


class Interface(NamedTuple):
    """The model's names for its inputs and outputs, and the two functions that take the former."""

    inputs: dict[str, Value]
    outputs: dict[str, Value]
    keywords: dict[str, str]  # see `python_keywords`
    serve: str  # takes the inputs sorted by keyword
    call: str  # takes them in the model's order


def checkpoint_key(index: int) -> str:
    return f"variables/{index}/.ATTRIBUTES/VARIABLE_VALUE"


def parameter_name(name: str) -> str:
    """The Python parameter that TensorFlow makes of a keyword."""
    plain = "".join([letter if letter.isalnum() else "_" for letter in name])
    return plain if plain[:1].isalpha() else f"arg_{plain}"


def python_keywords(names: Iterable[str], notes: list[str]) -> dict[str, str]:
    """Each input's keyword: its own name, unless that gives a parameter that Python forbids or that is taken."""
    keywords, taken = {}, {"self", *keyword.kwlist}
    for name in names:
        chosen = name if parameter_name(name).isidentifier() else re.sub(r"\W", "_", name, flags=re.ASCII)
        while parameter_name(chosen) in taken:
            chosen += "_"
        if chosen != name:
            notes.append(f"Python cannot pass TensorFlow a keyword {name!r}, so there that input is {chosen!r}.")
        taken.add(parameter_name(chosen))
        keywords[name] = chosen
    return keywords


def fill_objects(objects: Any, interface: Interface, variables: Mapping[Value, Variable]) -> None:
    """Fill a SavedObjectGraph."""
    nodes = [objects.nodes.add(children=children) for children in _children(variables)]
    kinds = ["_generic_user_object", "trackable_list_wrapper", "trackable_list_wrapper", "signature_map"]
    for node, kind in zip(nodes, kinds):
        node.user_object.identifier = kind
        node.user_object.version.producer = node.user_object.version.min_consumer = 1
    for node, (value, variable) in zip(nodes[_FIRST_VARIABLE:], variables.items()):
        node.variable.name, node.variable.trainable = variable
        node.variable.dtype = type_number(value.type)
        encode_shape(value.shape, node.variable.shape)

    inputs = {interface.keywords[name]: value for name, value in interface.inputs.items()}
    serve, call = nodes[_SERVE].bare_concrete_function, nodes[_CALL].function
    serve.concrete_function_name, serve.allowed_positional_arguments = interface.serve, int(len(inputs) == 1)
    serve.argument_keywords.extend(key if _NODE_NAME.fullmatch(key) else parameter_name(key) for key in sorted(inputs))
    _fill_parameters(serve.function_spec, sorted(inputs), None)
    call.concrete_functions.append(interface.call)
    _fill_parameters(call.function_spec, list(inputs), tuple(inputs.values()))
    for name, arguments in ((interface.serve, ((), inputs)), (interface.call, (tuple(inputs.values()), {}))):
        function = objects.concrete_functions[name]
        function.bound_inputs.extend(range(_FIRST_VARIABLE, len(nodes)))
        _encode(arguments, function.canonicalized_input_signature)
        _encode(interface.outputs, function.output_signature)


def checkpoint_objects(variables: Mapping[Value, Variable]) -> bytes:
    """The same objects as the checkpoint lists them, with each variable's key."""
    objects = message("TrackableObjectGraph")()
    nodes = [objects.nodes.add(children=children) for children in _children(variables)]
    for index, (node, variable) in enumerate(zip(nodes[_FIRST_VARIABLE:], variables.values())):
        node.attributes.add(name="VARIABLE_VALUE", full_name=variable.name, checkpoint_key=checkpoint_key(index))
    return objects.SerializeToString()


def _children(variables: Mapping[Value, Variable]) -> list[list[dict[str, Any]]]:
    numbered = dict(enumerate(variables.values(), _FIRST_VARIABLE))
    children: dict[int, Mapping[Any, int]] = {
        _ROOT: {
            "variables": _VARIABLES,
            "trainable_variables": _TRAINABLE,
            "signatures": _SIGNATURES,
            "__call__": _CALL,
        },
        _VARIABLES: dict(enumerate(numbered)),
        _TRAINABLE: dict(enumerate(number for number, variable in numbered.items() if variable.is_trainable)),
        _SIGNATURES: {SIGNATURE: _SERVE},
    }
    return [
        [{"local_name": str(name), "node_id": child} for name, child in children.get(number, {}).items()]
        for number in range(_FIRST_VARIABLE + len(variables))
    ]


def _fill_parameters(spec: Any, keywords: Sequence[str], signature: tuple[Value, ...] | None) -> None:
    """Fill a FunctionSpec, which holds what Python's `inspect.getfullargspec` returns."""
    fields: dict[str, Any] = {"args": [parameter_name(key) for key in keywords], "varargs": None, "varkw": None}
    fields |= {"defaults": None, "kwonlyargs": [], "kwonlydefaults": None, "annotations": {}}
    spec.fullargspec.named_tuple_value.name = "FullArgSpec"
    for key, item in fields.items():
        _encode(item, spec.fullargspec.named_tuple_value.values.add(key=key).value)
    _encode(signature, spec.input_signature)


def _encode(item: Any, proto: Any) -> None:
    """Fill a StructuredValue. A Value stands for the TensorSpec of its type."""
    if isinstance(item, Value):
        proto.tensor_spec_value.dtype = type_number(item.type)
        encode_shape(item.tensor_type.shape, proto.tensor_spec_value.shape)
    elif isinstance(item, str):
        proto.string_value = item
    elif isinstance(item, dict):
        proto.dict_value.SetInParent()
        for key, element in item.items():
            _encode(element, proto.dict_value.fields[key])
    elif item is None:
        proto.none_value.SetInParent()
    else:
        sequence = proto.list_value if isinstance(item, list) else proto.tuple_value
        sequence.SetInParent()
        for element in item:
            _encode(element, sequence.values.add())

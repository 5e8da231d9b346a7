"""The options that several commands share, and their syntax."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

_NAME_WITH_SHAPE = re.compile(r"((?:[^,\[]|\[(?![-\d?, ]*\](?:,|$)))+)(?:\[([-\d?, ]*)\])?")


def sizes(text: str) -> list[int | str | None]:
    """ "1,-1,?,batch" is a size, two open dimensions and a named one."""
    words = [word.strip() for word in text.strip("[]() ").split(",") if word.strip()]
    if odd := [word for word in words if not re.fullmatch(r"-?\d+|\?|[^\W\d][\w.]*", word)]:
        raise click.UsageError(
            f"{odd[0]!r} is not a size. Write a shape as 1,224,224,3, with -1 or a name for an open size."
        )
    return [None if word in ("?", "None") else int(word) if word.lstrip("-").isdigit() else word for word in words]


def pairs(items: Sequence[str], option: str) -> dict[str, str]:
    if bare := [item for item in items if "=" not in item]:
        raise click.UsageError(f"{option} takes NAME=VALUE, not {bare[0]!r}.")
    return {name: value for name, _, value in (item.partition("=") for item in items)}


def _split_names(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> list[str] | None:
    return [name.strip() for item in given for name in item.split(",") if name.strip()] or None


def names_option(*spellings: str, help: str, **settings: Any) -> Any:
    """An option that may be repeated, or hold several names with commas."""
    return click.option(*spellings, multiple=True, callback=_split_names, metavar="NAMES", help=help, **settings)


def combine(*decorators: Any) -> Any:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


# Where tf2onnx spells an option differently, that spelling comes second.
_LOAD_OPTIONS = combine(
    click.option(
        "--inputs", multiple=True, metavar="NAMES", help="Cut the graph here. NAME[1,224,224,3] also sets a shape."
    ),
    names_option("--outputs", help="The tensors to compute. Default: the model's own."),
    click.option("--input-shape", multiple=True, metavar="NAME=SIZES", help="Fix or open dimensions: x=-1,224,224,3."),
    click.option("--freeze", multiple=True, metavar="NAME=VALUE", help="Replace an input with a constant."),
    click.option("--signature", "--signature_def", "signature", metavar="KEY", help="A SavedModel's signature."),
    names_option("--tag", "tags", help="The tags of a SavedModel's graph."),
    click.option("--explicit-state", is_flag=True, help="Turn variables that change into inputs and outputs."),
    names_option("--use-default", "--use_default", "use_default", help="Fix these optional inputs at their defaults."),
    names_option("--ignore-default", "--ignore_default", "ignore_default", help="Make these optional inputs required."),
    names_option(
        "--channels-first",
        "--inputs-as-nchw",
        "--outputs-as-nchw",
        "channels_first",
        help="Move these inputs' or outputs' channels from the last axis to axis 1.",
    ),
    names_option("--channels-last", help="Move these inputs' or outputs' channels from axis 1 to the last."),
    names_option("--rename-inputs", help="New names for all inputs, in order."),
    names_option("--rename-outputs", help="New names for all outputs, in order."),
    click.option("--plugin", multiple=True, metavar="MODULE", help="Import a module that adds ops or mappings."),
    names_option(
        "--custom-op", "--custom-ops", "custom_ops", help="OP:DOMAIN passes a TensorFlow op to an ONNX domain."
    ),
)
_PASSED_ON = (
    "outputs", "signature", "tags", "explicit_state", "use_default", "ignore_default", "channels_first",
    "channels_last", "rename_inputs", "rename_outputs",
)  # fmt: skip


def load_options(command: Callable[..., Any]) -> Any:
    """Adds the options of `graphport.load`, and hands them to the command as the dict `loading`."""

    @wraps(command)
    def gather(**given: Any) -> Any:
        load_plugins(given.pop("plugin"), given.pop("custom_ops"))
        cuts = [match.groups() for item in given.pop("inputs") for match in _NAME_WITH_SHAPE.finditer(item)]
        shapes = {name.strip(): shape for name, shape in cuts if shape is not None}
        shapes |= pairs(given.pop("input_shape"), "--input-shape")
        loading = {key: given.pop(key) for key in _PASSED_ON} | {
            "inputs": [name.strip() for name, _ in cuts],
            "input_shapes": {name: sizes(shape) for name, shape in shapes.items()},
            "freeze": pairs(given.pop("freeze"), "--freeze"),
        }
        return command(loading={key: setting for key, setting in loading.items() if setting}, **given)

    return _LOAD_OPTIONS(gather)


def load_plugins(modules: Sequence[str], custom_ops: Sequence[str] | None = None) -> None:
    from graphport.plugins import load_plugin

    for module in modules:
        load_plugin(module)
    for item in custom_ops or ():
        from graphport.extend import pass_through

        kind, _, domain = item.partition(":")
        pass_through(kind, domain or "ai.onnx.converters.tensorflow")


save_options = combine(
    click.option("--opset", type=int, help="ONNX opset, 13 or later. Default: 18, or what the model needs."),
    click.option("--optimize/--no-optimize", default=True, help="Run the optional passes (default)."),
    click.option("--float16", is_flag=True, help="Halve the weights; the interface stays float32."),
    click.option(
        "--external-data",
        "--large_model",
        "external_data",
        is_flag=True,
        help="Put ONNX weights in a second file. Automatic above 2 GiB.",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors."),
)
data_options = combine(
    click.option(
        "-i",
        "--input",
        "--data",
        "data",
        multiple=True,
        metavar="[NAME=]PATH",
        help="Input values: a .npy or .npz file, or an ONNX test_data_set folder.",
    ),
    click.option(
        "--seed", type=click.IntRange(0), default=0, help="For the inputs that are made up when none are given."
    ),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

# tf2onnx's other flags, and what to do instead.
TF2ONNX_POINTERS = {
    "--tflite": "TFLite files are not read; convert the SavedModel or Keras model that the file was made from.",
    "--tfjs": "TensorFlow.js files are not read; convert the SavedModel or Keras model that they were made from.",
    "--dequantize": "it is for TFLite files, which are not read.",
    "--concrete_function": "name a signature with --signature, or pass the function to graphport.load in Python.",
    "--output_frozen_graph": "run a second conversion, with a target that ends in .pb.",
    "--extra_opset": "only standard ops are written; --custom-op OP:DOMAIN passes an op to another domain.",
    "--load_op_libraries": "TensorFlow is not loaded; map the op with --plugin, or pass it on with --custom-op.",
    "--target": "the output is standard ONNX for any runtime; leave the flag out.",
    "--continue_on_error": "a model converts correctly or not at all; `graphport inspect` lists the obstacles.",
    "--fold_const": "constants are always folded; leave the flag out.",
    "--use-graph-names": "a signature's names are kept; change them with --rename-inputs and --rename-outputs.",
    "--verbose": "`graphport inspect --nodes` shows the imported graph, and --debug shows tracebacks.",
    "-v": "`graphport inspect --nodes` shows the imported graph, and --debug shows tracebacks.",
}

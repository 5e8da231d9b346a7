"""The commands. Each imports what it needs only when it runs, so that `--help` is instant."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

import graphport
from graphport.console import options
from graphport.console.terminal import progress_bar, say
from graphport.errors import GraphportError

PATH = click.Path(path_type=Path, readable=False)


class Command(click.Command):
    """Turns every failure into one message and exit status 1."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params.append(click.Option(["--debug"], is_flag=True, help="Show the traceback of an error."))

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        for flag in (arg.partition("=")[0] for arg in args if self.name == "convert"):
            if flag in options.TF2ONNX_POINTERS:
                raise click.UsageError(f"graphport has no {flag}: {options.TF2ONNX_POINTERS[flag]}", context)
        return super().parse_args(context, args)

    def invoke(self, context: click.Context) -> Any:
        is_debugging = context.params.pop("debug") or context.find_root().params["debug"]
        try:
            return super().invoke(context)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if is_debugging:
                raise
            say(f"Error: {_explain(error)}", err=True)
            context.exit(1)


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted. No file was left half written; run the command again to finish."
    if isinstance(error, GraphportError):
        return str(error)
    return f"graphport itself failed ({type(error).__name__}: {error}). Please report this, with the output of --debug."


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(graphport.__version__, prog_name="graphport")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def cli(debug: bool) -> None:
    """Convert, run, verify and differentiate TensorFlow graphs and ONNX models."""


cli.command_class = Command


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a half-written file is removed then too
    if sys.argv[1:2] in (["convert"], ["inspect"]) and "--verify" not in sys.argv:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin while Python imports
    gc.disable()  # a command makes one graph and keeps it to the end, so collecting would only take time
    try:
        cli()
    finally:
        gc.freeze()  # or Python would spend a while collecting the graph just before it exits


@cli.command()
@click.argument("paths", nargs=-1, type=PATH, metavar="SOURCE TARGET")
@click.option("--graphdef", "--input", "--saved-model", "--checkpoint", "--keras", "source", type=PATH, hidden=True)
@click.option("--output", "target", type=PATH, hidden=True)
@options.load_options
@options.save_options
@click.option("--verify", "verifies", is_flag=True, help="Then check the result, as `graphport verify` does.")
def convert(paths: tuple[Path, ...], source: Path | None, target: Path | None, verifies: bool, **given: Any) -> None:
    """Convert SOURCE to TARGET.

    SOURCE is a GraphDef, a SavedModel, a checkpoint, a Keras file or an ONNX model. TARGET is NAME.onnx, a frozen
    NAME.pb or NAME.pbtxt, or else a folder for a SavedModel.
    """
    paths = tuple(filter(None, (source, *paths, target)))
    if len(paths) != 2:
        raise click.UsageError("Give a SOURCE and a TARGET, as in: graphport convert model.pb model.onnx")
    if verifies and paths[0].resolve() == paths[1].resolve():
        raise click.UsageError("--verify needs the source afterwards; give the target another name.")
    loading = given.pop("loading")
    _save(lambda: graphport.load(paths[0], **loading), paths[1], **given)
    if verifies:
        with progress_bar(not given["quiet"]):
            report = graphport.verify(*paths, **loading)
        if not (report.ok and given["quiet"]):
            say(str(report), err=not report.ok)
        sys.exit(not report.ok)


def _save(make_model: Any, target: Path, quiet: bool, **saving: Any) -> None:
    from graphport.console.summaries import interface_text, written_text
    from graphport.model import graph_work, write

    with progress_bar(not quiet), graph_work():
        model = make_model()
        interface = interface_text(model)
        written = write(model.graph, target, **saving)
    if not quiet:
        say(written_text(interface, written))


@cli.command()
@click.argument("model", type=PATH)
@options.load_options
@click.option("--nodes", is_flag=True, help="List each op object with its IArgs.")
@options.json_option
def inspect(model: Path, loading: dict[str, Any], nodes: bool, as_json: bool) -> None:
    """Show a model's inputs, outputs and ops, and what cannot be converted."""
    from graphport.console.summaries import inspection, inspection_text

    facts = inspection(model, loading, nodes)
    say(json.dumps(facts, indent=2) if as_json else inspection_text(facts))


@cli.command()
@click.argument("model", type=PATH)
@click.argument("files", nargs=-1, metavar="[[NAME=]INPUTS]...")
@options.data_options
@click.option("-o", "--output", type=PATH, help="Write the outputs to this .npz file.")
@click.option("--engine", type=click.Choice(["auto", "numpy", "onnxruntime"]), default="auto", help="Default: auto.")
@options.names_option("--provider", "providers", help="ONNX Runtime's execution providers, by priority.")
@options.load_options
def run(
    model: Path, files: tuple[str, ...], data: tuple[str, ...], seed: int, output: Path | None, loading: Any, **how: Any
) -> None:
    """Run a model on your inputs, or on made-up ones."""
    from graphport.console.summaries import results_text
    from graphport.engines.examples import first_accepted
    from graphport.formats.array_files import read_inputs, write_outputs

    with progress_bar():
        loaded = graphport.load(model, **loading)
        if files or data:
            results = loaded.run(read_inputs([*files, *data], list(loaded.inputs)), **how)
        else:
            _, results = first_accepted(loaded.graph, lambda feeds: loaded.run(feeds, **how), seed)
    if output:
        write_outputs(output, results)
    say(results_text(results))


@cli.command()
@click.argument("source", type=PATH)
@click.argument("target", type=PATH)
@options.data_options
@click.option("--tolerance", type=click.FloatRange(0), help="The largest relative error. Default: by dtype.")
@click.option("--report", "page", type=PATH, metavar="FILE.html", help="Write a page that plots the error by layer.")
@options.json_option
@options.load_options
def verify(source: Path, target: Path, data: Any, page: Path | None, as_json: bool, loading: Any, **how: Any) -> None:
    """Check that TARGET computes what SOURCE does, and if not, find the first node that differs.

    The options that change a model's interface apply to SOURCE: give those that you converted with.
    """
    with progress_bar():
        report = graphport.verify(source, target, data or None, layers=page is not None, **how, **loading)
    if page:
        report.save_html(page)
    say(json.dumps(report.to_json(), indent=2) if as_json else str(report))
    sys.exit(not report.ok)


@cli.command()
@click.argument("models", nargs=-1, required=True, type=PATH)
@click.option("--via", type=click.Choice(["onnx", "tensorflow"]), default="onnx", help="The format to go through.")
@click.option("--opset", type=int, help="The opset to write. Default: 18, or the model's if higher.")
@click.option("--optimize/--no-optimize", default=True, help="Run the optional passes (default).")
@options.data_options
def roundtrip(models: tuple[Path, ...], data: Any, **how: Any) -> None:
    """Import and export ONNX models, and check that nothing was lost."""
    from graphport.verification.roundtrip import round_trip

    has_failed = False
    for model in models:
        with progress_bar():
            status, detail = round_trip(model, data=data or None, **how)
        gc.collect()
        has_failed |= status == "FAILED"
        say(f"{status:8}  {model}: {' '.join(detail.split())}")
    sys.exit(has_failed)


@cli.command()
@click.argument("model", type=PATH)
@click.argument("target", type=PATH)
@click.option("--of", required=True, metavar="NAME", help="The tensor to differentiate; it is summed.")
@options.names_option("--wrt", required=True, help="Inputs, inner tensors or weights; 'dense/*' selects weights.")
@click.option("--seeded", is_flag=True, help="Take the incoming gradient as the input seed/NAME, in place of summing.")
@click.option("--keep-outputs", is_flag=True, help="Keep the model's own outputs too.")
@click.option("--feed-weights", is_flag=True, help="Turn the weights in --wrt into optional inputs, for training.")
@options.load_options
@options.save_options
def grad(model: Path, target: Path, of: str, wrt: list[str], loading: dict[str, Any], **given: Any) -> None:
    """Write to TARGET a model that computes MODEL's gradients."""
    how = {key: given.pop(key) for key in ("seeded", "keep_outputs", "feed_weights")}
    _save(lambda: graphport.load(model, **loading).gradients(of, wrt, **how), target, **given)


@cli.command()
@click.argument("name", required=False)
@click.option("--plugin", multiple=True, metavar="MODULE", help="Import a module that adds ops or mappings.")
@options.json_option
def ops(name: str | None, plugin: tuple[str, ...], as_json: bool) -> None:
    """List the supported ops, or show one op's names and property mappings."""
    from graphport.console import support
    from graphport.plugins import load_entry_points

    options.load_plugins(plugin)
    load_entry_points()
    if as_json:
        say(json.dumps(support.op_facts(name) if name else support.support_rows(), indent=2))
    else:
        say(support.op_text(name, support.op_facts(name)) if name else support.support_text())

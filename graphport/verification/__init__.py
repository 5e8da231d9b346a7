"""Checking that two models compute the same, and finding where they do not."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from graphport import progress
from graphport.engines.arrays import checked_input
from graphport.engines.examples import TRIALS, first_accepted
from graphport.errors import GraphportError
from graphport.formats.array_files import read_inputs
from graphport.passes.interface import input_names, resolve
from graphport.verification.compare import check_output, precision_of, random_outputs
from graphport.verification.divergence import compare_layers, first_divergence
from graphport.verification.report import Report
from graphport.verification.sides import Side, open_side

__all__ = ["Report", "verify"]


def verify(
    source: Any,
    target: Any,
    data: Any = None,
    *,
    seed: int = 0,
    tolerance: float | None = None,
    layers: bool = False,
    **load_options: Any,
) -> Report:
    """Run each model in its own framework's runtime and compare the outputs.

    `data` is a dict of inputs, or paths of .npy and .npz files and test_data_set folders; without it, seeded
    inputs of several sizes are made up. Inner tensors are compared on a mismatch, or always with `layers`.
    `load_options` are those that `source` was converted with.
    """
    progress.report("Loading both models")
    first, second = open_side(source, **load_options), open_side(target)
    report = Report(first.title, second.title, first.runtime, second.runtime, notes=[*{*first.notes, *second.notes}])
    inputs = _pair(first.required_inputs, input_names(first.graph), input_names(second.graph), "input", report)
    outputs = _pair(first.graph.output_names, first.graph.output_names, second.graph.output_names, "output", report)
    if missing := [name for name in second.required_inputs if name not in inputs.values()]:
        report.problems.append(f"The target has an input that the source lacks: {missing[0]!r}.")
    if report.problems:
        return report

    progress.report("Running")
    trials = [_given(first, data)] if data is not None else _made_up(first, seed)
    runs = []
    for feeds, expected in trials:
        renamed = {inputs[name]: array for name, array in feeds.items() if name in inputs}
        try:
            runs.append((feeds, renamed, expected, second.run(renamed)))
        except GraphportError as error:
            report.problems.append(f"The target fails on inputs that the source accepts. {error}")
            return report
    report.trials = [{name: list(getattr(array, "shape", ())) for name, array in feeds.items()} for feeds, _ in trials]
    precision, random = precision_of(first.graph, second.graph), random_outputs(first.graph)
    for name, twin in outputs.items():
        pairs = [(expected[name], got[twin]) for _, _, expected, got in runs]
        report.outputs.append(check_output(name, pairs, tolerance, precision, name in random, bool(inputs)))

    failing = [output for output in report.outputs if output.status == "differs"]
    if failing or layers:
        progress.report("Comparing inner tensors")
        feeds, renamed, *_ = runs[failing[0].worst_trial if failing else 0]
        report.layers = compare_layers(first, second, feeds, renamed, outputs, tolerance, precision)
        if failing:
            report.divergence = first_divergence(first.graph, report.layers)
    return report


def _pair(required: list[str], ours: list[str], theirs: list[str], role: str, report: Report) -> dict[str, str]:
    """The target's name for each of the source's: the same one, or else the one in the same position."""
    by_stem = {name.removesuffix(":0"): name for name in theirs}
    paired = {name: by_stem[name.removesuffix(":0")] for name in ours if name.removesuffix(":0") in by_stem}
    unpaired, free = [name for name in required if name not in paired], [n for n in theirs if n not in paired.values()]
    if unpaired and len(unpaired) == len(free):
        report.notes.append(f"The {role}s {unpaired} were matched by position with the target's {free}.")
        return paired | dict(zip(unpaired, free))
    if unpaired and role == "output":  # an input that the target lacks may simply be unused
        report.problems.append(f"The target lacks the output {unpaired[0]!r}; it has {theirs}.")
    return paired


def _given(side: Side, data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    types = {str(value.name): value.type for value in side.graph.inputs}
    if not isinstance(data, Mapping):
        data = read_inputs([str(data)] if isinstance(data, str | os.PathLike) else data, list(types))
    feeds = {resolve(name, types, "input"): array for name, array in data.items()}
    if missing := [name for name in side.required_inputs if name not in feeds]:
        raise GraphportError(f"No value was given for the input {missing[0]!r}.")
    feeds = {name: checked_input(name, array, types[name]) for name, array in feeds.items()}
    return feeds, side.run(feeds)


def _made_up(side: Side, seed: int) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    trials, errors = [], []
    for trial in range(TRIALS if side.required_inputs else 1):
        try:
            trials.append(first_accepted(side.graph, side.run, seed, trial))
        except GraphportError as error:  # an "open" batch is often fixed by a Reshape further on
            errors.append(error)
    if not trials:
        raise errors[0]
    return trials

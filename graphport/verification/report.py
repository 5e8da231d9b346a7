"""The result of a verification, as an object, as text and as JSON."""

from __future__ import annotations

import math
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from graphport.formats.files import replacing


@dataclass
class OutputCheck:
    name: str
    status: str  # "matches", "differs" or "unproven"
    remark: str = ""
    error: float = 0.0
    absolute_error: float = 0.0
    tolerance: float = 0.0
    worst_trial: int = 0

    def __str__(self) -> str:
        figures = f"error {self.error:.2g} (absolute {self.absolute_error:.2g}), tolerance {self.tolerance:.2g}"
        return f"{self.name}: {self.status}, {self.remark or figures}"


@dataclass
class Layer:
    """An inner tensor that both models have."""

    name: str
    target_name: str
    error: float
    tolerance: float


@dataclass
class Divergence:
    """The first tensor that differs, by its name in the source, with the source's tensors that were fused into it."""

    node: str
    target_node: str
    error: float
    fused: list[str]

    def __str__(self) -> str:
        text = f"The first node that diverges is {self.node!r} (error {self.error:.2g})."
        if self.fused:
            more = f" and {len(self.fused) - 8} more" * (len(self.fused) > 8)
            text += (
                f" In the target it is {self.target_node!r}, which also stands for {', '.join(self.fused[-8:])}{more}."
            )
        return text


@dataclass
class Report:
    source: str
    target: str
    source_runtime: str
    target_runtime: str
    outputs: list[OutputCheck] = field(default_factory=list)
    trials: list[dict[str, list[int]]] = field(default_factory=list)  # the inputs' shapes in each run
    layers: list[Layer] = field(default_factory=list)
    divergence: Divergence | None = None
    problems: list[str] = field(default_factory=list)  # what kept the outputs from being compared
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        """ "pass", "fail", or "inconclusive" if no output proves anything."""
        found = {output.status for output in self.outputs}
        return "fail" if self.problems or "differs" in found else "pass" if "matches" in found else "inconclusive"

    @property
    def ok(self) -> bool:
        return self.status == "pass"

    @property
    def verdict(self) -> str:
        if self.status == "fail":
            return "FAIL: the models differ."
        if self.status == "inconclusive":
            return "INCONCLUSIVE: these outputs prove nothing. Give real inputs, or cut the model before any random op."
        unproven = sum(output.status == "unproven" for output in self.outputs)
        caveat = f", but {unproven} of {len(self.outputs)} outputs prove nothing" if unproven else ""
        runs = f"{len(self.trials)} run{'s' * (len(self.trials) > 1)}"
        return f"PASS{' IN PART' * bool(unproven)}: the models agree in {runs}{caveat}."

    def __str__(self) -> str:
        lines = [f"{self.source} in {self.source_runtime}, against {self.target} in {self.target_runtime}"]
        lines += [f"  {output}" for output in self.outputs]
        lines += [
            *[f"Note: {note}" for note in self.notes],
            *self.problems,
            *[str(self.divergence)] * bool(self.divergence),
        ]
        return "\n".join([*lines, self.verdict])

    def to_json(self) -> dict[str, Any]:
        """An infinite error, as from a NaN on one side only, becomes None."""

        def finite(items: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in items}

        return {"ok": self.ok, "status": self.status, **asdict(self, dict_factory=finite)}

    def save_html(self, path: str | os.PathLike[str]) -> None:
        from graphport.verification.page import render

        with replacing(Path(path)) as file:
            file.write(render(self).encode(errors="backslashreplace"))

"""Trigonometric and special functions."""

from __future__ import annotations

from graphport.mappings.tensorflow import row
from graphport.ops import gamma, special, trigonometry

row("Acos", op=trigonometry.Acos)
row("Acosh", op=trigonometry.Acosh)
row("Asin", op=trigonometry.Asin)
row("Asinh", op=trigonometry.Asinh)
row("Atan", op=trigonometry.Atan)
row("Atan2", op=trigonometry.Atan2)
row("Atanh", op=trigonometry.Atanh)
row("Cosh", op=trigonometry.Cosh)
row("Erfc", op=special.Erfc)
row("Erfinv", op=special.Erfinv)
row("Expm1", op=special.Expm1)
row("Log1p", op=special.Log1p)
row("Sinh", op=trigonometry.Sinh)
row("Tan", op=trigonometry.Tan)

row("Betainc", op=gamma.Betainc)
row("Digamma", op=gamma.Digamma)
row("Igamma", op=gamma.Igamma)
row("IgammaGradA", op=gamma.IgammaSlope)
row("Igammac", op=gamma.Igammac)
row("Lgamma", op=gamma.Lgamma)
row("Polygamma", op=gamma.Polygamma)
row("Zeta", op=gamma.Zeta)

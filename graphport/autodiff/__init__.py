"""Reverse-mode differentiation, from graph to graph."""

from graphport.autodiff.reverse import backpropagate, differentiate

__all__ = ["backpropagate", "differentiate"]

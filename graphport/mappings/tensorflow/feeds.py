"""Ops whose results come from outside. At the top of a graph, the importer makes them inputs."""

from __future__ import annotations

from graphport.errors import UnsupportedError
from graphport.ir import Value
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads

DEQUEUES = frozenset(f"QueueDequeue{form}{version}" for form in ("", "Many", "UpTo") for version in ("", "V2"))
FEEDS = DEQUEUES | {"Placeholder", "PlaceholderV2", "IteratorGetNext", "IteratorGetNextSync"}
_QUEUES = [f"{form}Queue{version}" for form in ("FIFO", "PaddingFIFO", "RandomShuffle") for version in ("", "V2")]


@reads(*sorted(FEEDS), *_QUEUES, "Iterator", "IteratorV2", "OneShotIterator")
def read_feed(node: SourceNode, *inputs: Value) -> Value:
    raise UnsupportedError("only the data that it gives at the top of the graph can become an input")


@reads("PlaceholderWithDefault")
def read_default(node: SourceNode, default: Value) -> Value:
    node.ignore("shape")
    return default

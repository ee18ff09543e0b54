"""Edits to an ONNX model that leave its answers as they are."""

from collections.abc import Iterator
from typing import Any

import onnx


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _parts(graph: onnx.GraphProto) -> Iterator[Any]:
    yield from (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from _parts(subgraph)


def without_provenance(model: onnx.ModelProto) -> bytes:
    """An exporter notes stack traces, with its machine's paths, on every node."""
    in_functions = [part for function in model.functions for part in (function, *function.node)]
    for part in (model, *_parts(model.graph), *in_functions):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model.SerializeToString()


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    """A branch or a loop's body may read any value of the graph around it."""
    yield from filter(None, node.input)
    for subgraph in _subgraphs(node):
        yield from (output.name for output in subgraph.output)
        for inner in subgraph.node:
            yield from _read_by(inner)


def needed_for(graph: onnx.GraphProto, output: str) -> set[str]:
    """Return the names of the values from which one output is computed, and its own."""
    producers = {name: node for node in graph.node for name in node.output}
    needed, pending = set(), [output]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += _read_by(producers[name]) if name in producers else ()
    return needed


def keep_only(graph: onnx.GraphProto, output: str) -> None:
    """Drop what one output does not need, such as a classifier or a text encoder."""
    needed = needed_for(graph, output)

    def drop(entries: Any, keep: list[bool]) -> None:
        for position in reversed(range(len(keep))):
            if not keep[position]:
                del entries[position]

    drop(graph.node, [not needed.isdisjoint(node.output) for node in graph.node])
    drop(graph.output, [value.name == output for value in graph.output])
    for values in (graph.input, graph.initializer, graph.value_info):
        drop(values, [value.name in needed for value in values])

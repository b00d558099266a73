"""Recurrent layers and their cells."""

from collections.abc import Sequence
from typing import Any

import plait as pl
from plait import Value
from plait.torch._errors import require
from plait.torch._layout import View, is_batched, sizes_of
from plait.torch._ops.factories import dropout
from plait.torch._ops.table import Call, translates

ROLES = ("weights", "recurrent_weights", "bias", "recurrent_bias")


def loop(kind: str, x: Value, initial: Sequence[Value], weights: Sequence[Value], reverse: bool) -> list[Value]:
    """One layer in one direction. It gives the hidden states of all positions, and then each last state."""
    if kind.startswith("rnn"):
        activation = pl.tanh if kind == "rnn_tanh" else pl.relu

        def cell(states: list[Value], inputs: list[Value]) -> tuple[list[Value], list[Value]]:
            hidden = activation(inputs[0] + states[0] @ weights[1])
            return [hidden], [hidden]

        last, outputs = pl.scan(cell, initial, [x @ weights[0] + (weights[2] + weights[3])], reverse=reverse)
        return [*outputs, *last]
    # plait's layers declare their own parameters. So one is built aside, and copied with the module's in their place.
    aside = pl.Graph()
    inputs = [aside.input(f"input{i}", value.shape) for i, value in enumerate([x, *initial])]
    starts = dict(zip(("initial", "initial_cell"), inputs[1:], strict=False))
    layer = getattr(pl, kind)(inputs[0], "layer", sizes_of(initial[0])[1], reverse=reverse, **starts)
    replacements = zip([*inputs, *(aside[f"layer.{role}"] for role in ROLES)], [x, *initial, *weights], strict=True)
    return pl.copy_into(x.graph, [layer, layer.last, layer.last_cell][: 1 + len(initial)], list(replacements))


def layer(
    call: Call, kind: str, x: Value, initial: Sequence[View], weights: Sequence[View | None], reverse: bool
) -> list[Value]:
    """Arranges the arguments of `loop`. A loop runs on rows of the batch, so a fixed batch is made one such row."""
    target, rows = call.target, sizes_of(x)[0]
    matrices = [matrix.arranged(1, 0) for matrix in weights[:2] if matrix]
    zeros = pl.broadcast_to(target.graph.constant(0.0), matrices[0].shape[1:])
    arranged = [*matrices, *(bias.arranged(0) if bias else zeros for bias in [*weights, None, None][2:4])]
    operands = [x, *(state.arranged(0, 1) for state in initial)]
    if is_batched(rows):
        return loop(kind, operands[0], operands[1:], arranged, reverse)
    require(not target.has_batch, "does not run on the rows of the batch")
    if target.single_row is None:
        target.single_row = target.graph.input("one row", [pl.batch])
    ones = target.single_row[:, None]
    operands = [pl.reshape(ones * pl.reshape(v, [1, -1]), [pl.batch * rows, *v.shape[1:]]) for v in operands]
    results = loop(kind, operands[0], operands[1:], arranged, reverse)
    return [pl.sum(pl.reshape(result, [pl.batch, rows, *result.shape[1:]]), 0) for result in results]


@translates("recurrent")
def recurrent(call: Call, kind: str, x: View, initial: list[View], weights: list[View], *options: Any) -> list[View]:
    has_biases, layers, probability, training, bidirectional, batch_first = options
    directions, count = 1 + bidirectional, 4 if has_biases else 2
    require(len(weights) == layers * directions * count, "has a proj_size")
    order = (0, 1, 2) if batch_first else (1, 0, 2)
    value, last = x.arranged(*order), []
    for depth in range(layers):
        if depth > 0:
            value = dropout(call, View.of(value), probability, training).value
        outputs = []
        for i in range(depth * directions, (depth + 1) * directions):
            starts = [state.narrow(0, i, i + 1).reshape(state.shape[1:]) for state in initial]
            output, *states = layer(
                call, kind, value, starts, weights[i * count : (i + 1) * count], i % directions == 1
            )
            outputs.append(output)
            last.append(states)
        value = pl.concat(outputs, 2) if bidirectional else outputs[0]
    results = [View.of(value, order), *(View.of(pl.stack(states, 1), (1, 0, 2)) for states in zip(*last, strict=True))]
    if not bidirectional:
        results[0].shortcuts[order[1], x.shape[order[1]] - 1] = results[1].shortcuts[0, layers - 1] = View.of(
            last[-1][0]
        )
    return results


@translates("lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell")
def cell(call: Call, x: View, initial: View | list[View], *weights: View | None) -> View | list[View]:
    starts = initial if isinstance(initial, list) else [initial]
    _, *states = layer(call, call.name.removesuffix("_cell"), x.unsqueeze(1).arranged(0, 1, 2), starts, weights, False)
    return [View.of(state) for state in states] if isinstance(initial, list) else View.of(states[0])

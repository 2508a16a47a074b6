"""Recurrent cells"""

from shapesmith.reference.domain.dims import Dim, divide, same
from shapesmith.reference.domain.shapes import Dims, Shape, merge, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of, scalars
from shapesmith.reference.ops.rule import rule


@rule("LSTMBlockCell", "x[5, 3], x[5, 2], x[5, 2], x[5, 8], x[2], x[2], x[2], x[8]")
def lstm_cell(x: Tensor, *state_and_weights: Tensor) -> Dims:
    """`[batch, in] -> [batch, cells]` for each of the seven outputs.

    Both states are `[batch, cells]`, `w` is `[in + cells, 4 * cells]` and `b` is `[4 * cells]`.
    """
    batch, features = with_rank(x.shape, 2)
    return _cell(batch, features, *state_and_weights)


@rule("BlockLSTM BlockLSTMV2", "4, x[4, 1, 3], x[1, 2], x[1, 2], x[5, 8], x[2], x[2], x[2], x[8]")
def block_lstm(seq_len_max: Tensor, x: Tensor, *state_and_weights: Tensor) -> Dims:
    """`[time, batch, in] -> [time, batch, cells]` for each of the seven outputs.

    The states and weights are those of LSTMBlockCell.
    """
    steps, batch, features = with_rank(x.shape, 3)
    scalars(seq_len_max)
    batch, cells = _cell(batch, features, *state_and_weights)
    for peephole in state_and_weights[3:6]:
        cells = same(cells, length_of(peephole))
    return steps, batch, cells


def _cell(batch: Dim, features: Dim, *state_and_weights: Tensor) -> Dims:
    """Check the states and weights of an LSTM against its input, and return `(batch, cells)`.

    `batch` and `features` are the input's dims. The tensors are `cs_prev`, `h_prev`, `w`, any peephole
    weights, and the bias.
    """
    cs_prev, h_prev, w, *peepholes, bias = state_and_weights
    rows, cells = merge(Shape(with_rank(cs_prev.shape, 2)), h_prev.shape).dims
    inputs, gates = with_rank(w.shape, 2)
    cells = same(cells, divide(same(gates, length_of(bias)), 4))
    same(features + cells, inputs)
    for peephole in peepholes:
        length_of(peephole)
    return same(batch, rows), cells

"""Matrix products."""

import re
from string import ascii_lowercase

import numpy as np

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import NUMBERS, WIDE_FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_attr, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.elementwise import broadcastable
from shapesmith.properties.strategies.sources import INTEGERS

recipe = RecipeFamily("linear_algebra")

MATRIX_DEFECTS = [
    wrong_dim("b", lambda site: int(site.attr("transpose_b"))),
    wrong_rank("a"),
    wrong_rank("b"),
]


@recipe("MatMul", weight=15, scalable=True, defects=MATRIX_DEFECTS)
def mat_mul(b: Builder, op: str) -> None:
    left = b.operand(NUMBERS, [2])
    transpose_a, transpose_b, columns = b.one_in(3), b.one_in(3), b.enlarged(b.dim())
    rows, inner = left.shape[::-1] if transpose_a else left.shape
    right = b.like((columns, inner) if transpose_b else (inner, columns), left.dtype)
    b.add(op, [left, right], [rows, columns], transpose_a=transpose_a, transpose_b=transpose_b)


@defect("batches-differ")
def batches_differ(site: Site) -> None:
    batch = site["x"].shape[:-2]
    require(batch and batch[-1] != 1)
    site.reshape("y", [*batch[:-1], batch[-1] + 2, *site["y"].shape[-2:]])


@recipe(
    "BatchMatMul BatchMatMulV2 BatchMatMulV3",
    weight=4,
    scalable=True,
    defects=[
        wrong_dim("y", lambda site: -1 if site.attr("adj_y") else -2),
        wrong_rank("x", 1),
        batches_differ,
    ],
)
def batch_mat_mul(b: Builder, op: str) -> None:
    x = b.operand((*WIDE_FLOATS, *INTEGERS), ranks_from(2, 5))
    adj_x, adj_y, columns = b.one_in(3), b.one_in(3), b.channels(b.dim())
    rows, inner = x.shape[:-3:-1] if adj_x else x.shape[-2:]
    batch = x.shape[:-2] if op == "BatchMatMul" else broadcastable(b, x.shape[:-2])[-3:]
    y = b.like([*batch, *((columns, inner) if adj_y else (inner, columns))], x.dtype)
    shape = [*np.broadcast_shapes(x.shape[:-2], batch), rows, columns]
    result = {"Tout": "int32" if "int8" in x.dtype else x.dtype} if "V3" in op else {}
    b.add(op, [x, y], shape, adj_x=adj_x, adj_y=adj_y, **result)


@recipe("MatrixBandPart", weight=1, scalable=True)
def band_part(b: Builder, op: str) -> None:
    x, dtype = b.operand(NUMBERS, ranks_from(2)), b.index_dtype()
    b.add(op, [x, *(b.parameter(b.pick([-1, 0]), dtype) for _ in range(2))], x.shape)


DOTS = "..."
# The equations of dense layers and of attention. Some importers recognise certain equations, and no others.
USUAL_EQUATIONS = [
    "ab,bc->ac",
    "abc,cd->abd",
    "abc,cde->abde",
    "abcd,cde->abe",
    "abc,acd->abd",
    "abc,adc->abd",
    "aecd,abcd->acbe",
    "acbe,aecd->abcd",
    "abcd,abed->abce",
    "abcd,abde->abce",
    "abc,cbd->abd",
    "abcd,adce->abce",
]


def _labelled(b: Builder, shape: Shape, dims: dict[str, Shape]) -> list[str]:
    """Draw an einsum term for `shape`: a label for each dim, or an ellipsis for some consecutive dims.

    The dims that each label stands for are recorded in `dims`.
    """
    term = []
    for size in shape:
        # A repeated label takes a diagonal.
        same = [label for label in dims if dims[label] == (size,)]
        term.append(b.pick(same) if same and b.one_in(8) else ascii_lowercase[len(dims)])
        dims[term[-1]] = (size,)
    if b.one_in(3):
        start = b.between(0, len(shape))
        stop = b.between(start, len(shape))
        term[start:stop], dims[DOTS] = [DOTS], shape[start:stop]
    return term


def _usual_einsum(b: Builder, x: Value, equation: str) -> None:
    first, second, kept = re.split(",|->", equation)
    sizes = {label: b.channels(b.dim()) for label in second} | dict(zip(first, x.shape, strict=True))
    y = b.like([sizes[label] for label in second], x.dtype)
    b.add("Einsum", [x, y], [sizes[label] for label in kept], equation=equation)


@defect("label-sizes-differ")
def label_sizes_differ(site: Site) -> None:
    require(len(site.operands) == 2 and site.operands[0].rank)
    site.set_attr("equation", "...a,a->...")
    site.reshape("inputs", [site.operands[0].shape[-1] + 2])


@recipe(
    "Einsum",
    weight=20,
    defects=[
        label_sizes_differ,
        wrong_attr("equation", "no-arrow", lambda site: site.attr("equation").partition("-")[0]),
        wrong_attr("equation", "too-many-labels", lambda site: "ABCDEFG" + site.attr("equation")),
    ],
)
def einsum(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(0, 4))
    usual = [equation for equation in USUAL_EQUATIONS if equation.index(",") == x.rank]
    if usual and b.one_in(2):
        _usual_einsum(b, x, b.pick(usual))
        return
    dims: dict[str, Shape] = {}
    operands, terms = [x], [_labelled(b, x.shape, dims)]
    if not b.one_in(4):
        own = {label: (b.channels(b.dim()),) for label in "yz"[: b.pick([1, 0, 2])]}
        terms.append(b.shuffled([*b.subset(dict.fromkeys(terms[0])), *own]))
        dims |= own
        theirs = dims | {DOTS: broadcastable(b, dims.get(DOTS, ()))[-2:]}
        operands.append(b.like([size for label in terms[1] for size in theirs[label]], x.dtype))
        if DOTS in terms[1]:
            dims[DOTS] = np.broadcast_shapes(dims[DOTS], theirs[DOTS])
    labels = dict.fromkeys(label for term in terms for label in term)
    kept = b.shuffled(label for label in labels if label == DOTS or not b.one_in(3))
    equation = f"{','.join(map(''.join, terms))}->{''.join(kept)}"
    b.add(op, operands, [size for label in kept for size in dims[label]], equation=equation)

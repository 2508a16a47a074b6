"""The table of traits. A trait is a property that sets a graph apart from the simplest one with the same ops.

A bug may depend on a trait, such as a negative axis or an unknown dim. Reduction removes the traits that a
failure does not require, and a report names the others. A row with a `meaning` is a feature, which users can
leave out of a run by its name.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    """A row of the table: the words for one kind of trait, and how generation and reduction treat it."""

    # The description of a feature, for users. It is empty if the trait is not a feature.
    meaning: str = ""
    # The words for a workaround that removes the trait. They are empty if the changed nodes say it all.
    without: str = ""
    # The noun phrase for the trait. Like `without`, it may have the fields {name}, {value} and {place}.
    having: str = ""
    # One generated graph in this many may have the trait. If all traits were allowed at once, the commonest
    # failure would mask the rest.
    rarity: int | None = None
    # No front end writes a graph with this trait for a model.
    is_corner: bool = False
    # The trait is a way of writing the graph down, and changes nothing that the graph computes.
    is_spelling: bool = False
    # The trait hides a size or a constant from static inference.
    hides: bool = False
    # The trait leaves few dims or elements to get wrong, so a pass on such a graph shows no workaround.
    is_degenerate: bool = False
    # The kind of a milder trait, which may replace this one during reduction.
    gives_way_to: str = ""
    # The attributes and operands whose own traits say the same as this one, in the terms of one op.
    restated_by: tuple[str, ...] = ()
    # The trait's value is an upper bound, so a graph that has the trait also has it with each larger bound.
    is_upper_bound: bool = False


KINDS = {
    "unknown-dim": Kind(
        "a Placeholder has a dim of unknown size",
        "with all dims known",
        "an unknown dim",
        rarity=3,
        hides=True,
    ),
    "unknown-rank": Kind(
        "a Placeholder has an unknown rank",
        "with a known rank",
        "an unknown rank",
        is_corner=True,
        rarity=7,
        hides=True,
        gives_way_to="unknown-dim",
    ),
    "zero-size": Kind(
        "a data tensor has a dim of size 0",
        "without an empty tensor",
        "an empty tensor",
        5,
        is_corner=True,
        is_degenerate=True,
    ),
    "scalar": Kind("a data tensor has rank 0", "without a scalar", "a scalar", rarity=1, is_degenerate=True),
    "high-rank": Kind(
        "a data tensor has a rank above 5", "with a rank of at most 5", "a rank above 5", 1, is_corner=True
    ),
    "non-float32": Kind(
        "data of another dtype enters the graph or an op, or is cast to",
        "with float32",
        "data of {value}",
        rarity=3,
    ),
    "nchw": Kind(
        "an op takes its channels first",
        "with the channels last",
        "the channels first",
        rarity=1,
        restated_by=("data_format",),
    ),
    "dilation": Kind(
        "a window is dilated", "without dilation", "dilation", rarity=1, restated_by=("dilations", "rates")
    ),
    "explicit-padding": Kind(
        "a window has EXPLICIT padding",
        "with VALID padding",
        "EXPLICIT padding",
        rarity=1,
        restated_by=("padding", "explicit_paddings"),
    ),
    "negative-axis": Kind(
        "an axis counts from the end",
        "with the axis counted from the front",
        "a negative axis",
        rarity=1,
        restated_by=(
            "axis",
            "dim",
            "dimension",
            "concat_dim",
            "split_dim",
            "reduction_indices",
            "squeeze_dims",
        ),
    ),
    "int64-index": Kind(
        "an axis, a size or an index is int64", "with int32 indices", "int64 indices", rarity=3
    ),
    "dynamic-operand": Kind(
        "a Placeholder stands where models have a constant",
        "with a Const as {value}",
        "a Placeholder as {value}",
        rarity=6,
        hides=True,
    ),
    "computed-operand": Kind(
        "an op's result stands where models have a constant",
        "with a Const as {value}",
        "{value} computed by an op",
        rarity=4,
        gives_way_to="dynamic-operand",
    ),
    "constant-data": Kind(
        "a Const stands where models have data",
        "",
        "a Const as an operand",
        rarity=4,
    ),
    "data-dependent": Kind(
        "a shape depends on the data, as with Where and Unique",
        "with a fixed shape",
        "a shape that depends on the data",
        rarity=1,
    ),
    "multi-output": Kind(
        "a port above 0 is used", "with the first output alone", "an output other than the first", rarity=1
    ),
    "direct-call": Kind(
        "a function's name stands as the op",
        "without the direct call",
        "a function's name as an op",
        rarity=1,
        is_corner=True,
    ),
    "control-input": Kind(
        "a node has a control input", "without the control input", "a control input", rarity=8
    ),
    "dead-node": Kind(
        "no output depends on some node",
        "without the unused node",
        "an unused node",
        rarity=10,
        is_corner=True,
    ),
    "default-attrs": Kind(
        "an attribute is absent and takes its default",
        "with the default attributes written out",
        "default attributes left out",
        rarity=3,
        is_spelling=True,
    ),
    "shuffled-nodes": Kind(
        "a node stands before one of its inputs",
        "with each node after its inputs",
        "a node that stands before its input",
        rarity=6,
        is_spelling=True,
    ),
    "written-port": Kind(
        "an input is written `name:0`",
        "with inputs written without :0",
        "an input written with :0",
        rarity=8,
        is_corner=True,
        is_spelling=True,
    ),
    "shared-const": Kind(
        "one Const configures several ops",
        "with a Const for each op",
        "a Const that several ops share",
        rarity=3,
        is_spelling=True,
    ),
    "compact-const": Kind(
        "a Const lists fewer values than it has elements, or numbers to be cut to its dtype",
        "with every value of a Const written out",
        "a Const that leaves out repeated values",
        rarity=4,
        is_spelling=True,
    ),
    "tensor-content": Kind(
        "a Const holds its elements as bytes, in `tensor_content`",
        "if the Const uses `float_val` or its like instead of `tensor_content`",
        "a Const that uses `tensor_content`",
        is_spelling=True,
    ),
    "function-shorthand": Kind(
        "a function writes `node:output` without an index, which may be a whole list",
        "with each output's index written out in the function",
        "a function that names an output without its index",
        is_corner=True,
        rarity=1,
        is_spelling=True,
    ),
    "function-attr": Kind(
        "a function takes an attribute from its call",
        "with the attribute written out in the function",
        "a function that takes an attribute from its call",
        is_corner=True,
        rarity=1,
        is_spelling=True,
    ),
    "metadata": Kind(
        "a node has a device or an attribute that begins with `_`, or the graph a `min_consumer`",
        "without metadata",
        "metadata",
        rarity=12,
        is_spelling=True,
    ),
    "huge": Kind(
        "a tensor has 2^32 elements or more", "with a smaller tensor", "a huge tensor", is_corner=True
    ),
    "invalid": Kind("TensorFlow refuses the graph", having="an invalid graph", is_corner=True),
    # This is the simplest form of a Const. It sets no graph apart, and yet a failure may require it.
    "listed-values": Kind(
        without="with the values of a Const in `tensor_content`",
        having="a Const that lists its values one by one",
        is_corner=True,
        is_spelling=True,
    ),
    # These kinds belong to one op: an attribute that is not at its simplest value, and classes of operands.
    "attribute": Kind(having="{name}={value}"),
    "above two": Kind(without="with two inputs", having="more than two inputs"),
    "negative": Kind(without="without a negative number in {name}", having="a negative number in {name}"),
    "zero": Kind(without="without a zero in {name}", having="a zero in {name}"),
    "out of range": Kind(without="with {name} in range", having="{name} out of range"),
    "above one": Kind(without="with {name} of 1", having="{name} above 1"),
    "reversed": Kind(
        without="with its {name} in the order of its stride",
        having="its {name} against the order of its stride",
    ),
    # Only diagnosis reads these kinds. Of traits that it cannot tell apart, it names the first in this table.
    "setting": Kind(having="{name}={value}"),
    "int32-index": Kind(having="{name}=int32"),
    "repeated index": Kind(without="without the repeated index", having="a repeated index"),
    "unwritten elements": Kind(
        without="if every element is written", having="elements that no index refers to"
    ),
    "position": Kind(without="without {value} as the {name} operand", having="{value} as the {name} operand"),
    "empty parameter": Kind(having="an empty list as {name}"),
    "same axis": Kind(having="the same axis in two ops"),
    "whole window": Kind(having="a window as large as the image"),
    "window unlike stride": Kind(having="a ksize that differs from its strides"),
    "uneven padding": Kind(
        without="with equal padding on both sides", having="SAME padding that is larger on one side"
    ),
    "crops unlike paddings": Kind(having="crops that differ from the paddings"),
    "unknown axis": Kind(
        without="if only other dims are unknown",
        having="an unknown dim along {name}",
        gives_way_to="unknown-dim",
    ),
    "end axis": Kind(having="the {value} axis as {name}"),
    "other axis": Kind(having="an axis other than the {value} as {name}"),
    "unknown inner dim": Kind(
        without="with only the first dim unknown",
        having="an unknown dim after the first",
        gives_way_to="unknown-dim",
    ),
    "unused output": Kind(without="with every output in use", having="an unused output"),
    "unknown result": Kind(
        without="with a result of known shape",
        having="an unknown dim in its result",
        gives_way_to="unknown-dim",
    ),
    "short result": Kind(having="fewer results than {name}"),
    "excessive count": Kind(having="{name} above the length of the data"),
    "several numbers": Kind(having="more than one number in {name}"),
    "different ranks": Kind(without="with operands of one rank", having="operands of different ranks"),
    "different shapes": Kind(without="with operands of one shape", having="operands of different shapes"),
    "widening": Kind(having="a shape{place} to which the other operands are broadcast"),
    "rank at least": Kind(without="with a lower rank", having="a rank of at least {value}{place}"),
    "rank at most": Kind(
        without="with a higher rank", having="a rank of at most {value}{place}", is_upper_bound=True
    ),
    "dim of 1": Kind(without="without the dim of 1", having="a dim of 1{place}"),
    "large dim": Kind(without="with smaller dims", having="a dim above {value}{place}"),
    "floats": Kind(without="with int32 data", having="float data"),
    "NaN": Kind(without="without NaN", having="a NaN{place}", is_corner=True),
    "infinity": Kind(without="without an infinity", having="an infinity{place}", is_corner=True),
    "counting": Kind(without="with other numbers{place}", having="the sequence 0, 1, 2 and so on{place}"),
    "only zeros": Kind(without="with numbers other than 0{place}", having="nothing but 0{place}"),
    "some zeros": Kind(without="without a 0{place}", having="a 0{place}"),
    "not zero": Kind(without="with nothing but 0{place}", having="a number other than 0{place}"),
    "negative numbers": Kind(without="without negative numbers{place}", having="negative numbers{place}"),
    "high numbers": Kind(without="with lower numbers{place}", having="numbers above {value}{place}"),
    "low numbers": Kind(without="with higher numbers{place}", having="numbers below -{value}{place}"),
    "large numbers": Kind(without="with smaller numbers{place}", having="numbers beyond ±{value}{place}"),
    "small numbers": Kind(
        without="with larger numbers{place}", having="numbers within ±{value}{place}", is_upper_bound=True
    ),
    "positive numbers": Kind(without="without positive numbers{place}", having="positive numbers{place}"),
    "halves": Kind(without="without halves{place}", having="a number that ends in .5{place}"),
    "equal numbers": Kind(without="with distinct numbers{place}", having="equal numbers{place}"),
    "different ranges": Kind(without="with operands of one range", having="operands of different ranges"),
    "clipped": Kind(having="numbers{place} that it clips to the range of the result of {value}"),
    "odd arguments": Kind(having="{value}", is_corner=True),
    # This trait names what was done to make the graph invalid.
    "defect": Kind(without="without the defect"),
}
FEATURES = {name: kind.meaning for name, kind in KINDS.items() if kind.meaning}
SPELLINGS = frozenset(name for name, kind in KINDS.items() if kind.is_spelling)
HIDING = frozenset(name for name, kind in KINDS.items() if kind.hides)
DEGENERATE = frozenset(name for name, kind in KINDS.items() if kind.is_degenerate)
RARITY = {name: kind.rarity for name, kind in KINDS.items() if kind.rarity}


class Trait(NamedTuple):
    """A trait of a graph. `kind` is the key of its row in the table.

    If the trait belongs to an `op`, `name` is the attribute or operand that it is about. Otherwise `name` may
    be that of a source or a defect. `value` is a detail, such as an attribute's value or a bound on a rank.
    """

    kind: str
    op: str = ""
    name: str = ""
    value: str = ""

    @property
    def row(self) -> Kind:
        return KINDS[self.kind]

    def within_its_op(self) -> str:
        """Return the trait's stored name without the op, such as "padding=SAME" or "begin negative"."""
        if self.kind == "attribute":
            return f"{self.name}{self.value and '='}{self.value}"
        return f"{self.name} {self.kind}" if self.op else f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        """Return the name by which stored files refer to the trait."""
        return f"{self.op} {self.within_its_op()}".strip()


Traits = frozenset[Trait]
LISTED_VALUES = Trait("listed-values")


def is_simpler(new: Traits, old: Traits) -> bool:
    """True if each `new` trait is among the `old` ones, or is a milder form of one. Equal sets give True.

    For example, an unknown dim is a milder form of an unknown rank.
    """
    return new <= old or new <= old | {Trait(trait.row.gives_way_to) for trait in old}

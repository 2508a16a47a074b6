"""The facts about a case that the reports count. They do not depend on the target, so they can be cached."""

import msgspec

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import Options, options_of
from shapesmith.properties.graph.features import features_at, features_of
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.strategies.adjacency import common_pairs


class Description(msgspec.Struct, frozen=True, array_like=True):
    """The features, options and adjacent ops of a case.

    `features_by_op` is filled only for a graph with several different ops. `options` are those of the op that
    the case was built for. `common_pairs` are the pairs of common ops in which the first feeds the second.
    """

    features: frozenset[str]
    features_by_op: dict[str, set[str]]
    options: Options
    common_pairs: frozenset[tuple[str, str]]


def features(case: Case, truth: Truth) -> frozenset[str]:
    """Return all features of the case, including `invalid` if TensorFlow rejects the graph."""
    found = features_of(case, truth.executed())
    return found | {"invalid"} if truth.status == "invalid" else found


def described(case: Case, truth: Truth) -> Description:
    executed, by_op = truth.executed(), dict[str, set[str]]()
    if len(set(case.ops)) > 1:
        for node in graphdef.all_nodes(case.graph_def):
            if node.op in case.ops:
                by_op.setdefault(node.op, set()).update(features_at(case, node, executed, truth.static))
    options = options_of(case, case.built_for) if case.built_for and truth.status == "valid" else {}
    return Description(features(case, truth), by_op, options, common_pairs(case))

"""The passes that make a failing graph smaller or simpler. `reducer.py` says when each list runs."""

from shapesmith.properties.reduction import calls, cuts, numbers, plainer, slices, smaller
from shapesmith.properties.reduction.engine import Pass

# These remove nodes.
CUTS = [
    Pass("earlier_outputs", cuts.earlier_outputs),
    Pass("without_dead_nodes", cuts.without_dead_nodes),
    Pass("with_stand_ins", cuts.with_stand_ins),
    Pass("bypassed", cuts.bypassed),
    Pass("inlined", calls.inlined),
    Pass("with_smaller_bodies", calls.with_smaller_bodies),
]
# These find out whether the failure needs any particular op at all.
OP_PASSES = [
    Pass("without_any_op", cuts.without_any_op),
    Pass("as_identity", cuts.as_identity),
]
# These keep the ops, and remove traits. Ablation takes its candidates from them too.
TRAIT_PASSES = [
    Pass("tidied", plainer.tidied),
    Pass("with_plainer_sources", plainer.with_plainer_sources),
    Pass("with_plainer_dtypes", plainer.with_plainer_dtypes),
    Pass("with_plainer_subscripts", slices.with_plainer_subscripts),
    Pass("with_plainer_attrs", plainer.with_plainer_attrs),
    Pass("with_fewer_operands", cuts.with_fewer_operands),
    Pass("with_smaller_dims", smaller.with_smaller_dims),
    Pass("with_fewer_axes", smaller.with_fewer_axes),
    Pass("with_smaller_values", smaller.with_smaller_values),
]
SHRINKING_PASSES = [*TRAIT_PASSES, Pass("with_smaller_results", smaller.with_smaller_results)]
# These have many candidates, so they run only on a graph that is already small.
LAST_TOUCHES = [
    Pass("with_any_small_subscript", slices.with_any_small_subscript),
    Pass("with_plainer_numbers", numbers.with_plainer_numbers),
]

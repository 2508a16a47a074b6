"""The passes that make a failing graph smaller or simpler. `reducer.py` says when each list runs."""

from shapesmith.properties.reduction import calls, numbers, remove_nodes, shrink, simplify, slices
from shapesmith.properties.reduction.engine import Pass

# These passes remove nodes.
NODE_PASSES = [
    Pass("earlier_outputs", remove_nodes.earlier_outputs),
    Pass("without_dead_nodes", remove_nodes.without_dead_nodes),
    Pass("with_stand_ins", remove_nodes.with_stand_ins),
    Pass("bypassed", remove_nodes.bypassed),
    Pass("inlined", calls.inlined),
    Pass("with_smaller_bodies", calls.with_smaller_bodies),
]
# These passes find out whether the failure needs any particular op at all.
OP_PASSES = [
    Pass("without_any_op", remove_nodes.without_any_op),
    Pass("as_identity", remove_nodes.as_identity),
]
# These passes keep the ops, and remove traits. Ablation and diagnosis take candidates from them too.
TRAIT_PASSES = [
    Pass("tidied", simplify.tidied),
    Pass("with_plainer_sources", simplify.with_simpler_sources),
    Pass("with_plainer_dtypes", simplify.with_simpler_dtypes),
    Pass("with_plainer_subscripts", slices.with_simpler_subscripts),
    Pass("with_plainer_attrs", simplify.with_simpler_attrs),
    Pass("with_fewer_operands", remove_nodes.with_fewer_operands),
    Pass("with_smaller_dims", shrink.with_smaller_dims),
    Pass("with_fewer_axes", shrink.with_fewer_axes),
    Pass("with_smaller_values", shrink.with_smaller_values),
]
SHRINKING_PASSES = [*TRAIT_PASSES, Pass("with_smaller_results", shrink.with_smaller_results)]
# These passes have many candidates, so they run only on a graph that is already small.
FINAL_PASSES = [
    Pass("with_any_small_subscript", slices.with_any_small_subscript),
    Pass("with_plainer_numbers", numbers.with_simpler_numbers),
]

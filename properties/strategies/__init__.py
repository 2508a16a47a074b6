"""The generators of test graphs. They write raw NodeDefs, and never import the reference.

Start with `graphs.build`, which turns a `CaseSpec` into a case, and with a recipe such as `concat` in
`recipes/joining.py`. The package uses these terms:

- A *recipe* is a function that adds one valid node of an op to a graph. Its argument `b` is the `Builder`
  that holds the graph so far and makes every random choice.
- A *source* is a Placeholder or a Const.
- A *parameter* is an operand that configures an op, such as an axis, a size or a filter. The other operands
  are *data*.
- A *helper* is an op that is in a graph only because another op needs it.
- A *feature* is something that a graph may have and `--without` can leave out, such as an unknown dim.
- A *defect* is a deliberate change to one node that should make a graph invalid.
- An *idiom* is the recorded ops that Keras or TensorFlow writes for a layer or a function. See `idioms`.
- A *mutation* is a kind of small change to a valid graph, and a *variant* is one way to apply it.
- A *slot* is one entry in the list of a check's cases. It draws its case on demand. See `slots`.

A constant whose name ends in `RARITY` is the N of "one in N".
"""

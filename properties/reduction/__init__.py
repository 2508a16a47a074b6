"""Reduces a failing graph to the smallest one that fails in the same way, and explains the failure.

Start reading at stages.py. A failure goes through three stages there:

1. `classify` removes nodes, and finds by ablation which traits the failure requires.
2. `minimise` removes the other traits, and shrinks ranks, dims and numbers.
3. `conclude` checks whether the failure is flaky, grows a readable example, and diagnoses the conditions
   under which that example fails.

These terms are used throughout the package:

- A *pass* proposes changed copies of the failing case, the *candidates*. passes.py lists the passes.
- A *goal* says which candidates count as progress. A *step* is the engine's move to such a candidate.
- A *trait* is a property of a graph that a bug may depend on, such as a negative axis (see graph/traits.py).
- A *source* is a Placeholder or a Const. It is a *parameter* if it configures an op, as an axis or a filter
  does, and is *data* otherwise.
"""

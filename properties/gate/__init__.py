"""The gate, which decides whether a run passes.

It compares the outcome of each case with the history, which is a baseline or an older build. The numbered
rules that this package refers to are in docs/ci.md. A run fails if:

1. A case has a worse outcome than in the history.
2. A case that failed before has a signature that the history lacks, or its error has grown tenfold or
   become NaN.
3. A failing case has no history, and does not reduce to a known finding.
4. The handshake promises less than before, or the run or the history lacks evidence.
"""

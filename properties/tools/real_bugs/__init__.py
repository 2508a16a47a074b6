"""How many of 24 bugs that importers really had a default `check` draws the trigger of.

    python -m shapesmith.properties.tools.real_bugs [--seed N]

The bugs are held out. If you are going to change a strategy, do not read `triggers.py` or
`tests/test_real_bugs.py`, and do not pass `--names`: the figure means something only while the strategies are
written without knowing them.

They come from 44 searches of a stored copy of GitHub's threads. A search named one of tf2onnx, TFLite,
OpenVINO, OpenCV, MNN, coremltools, TensorFlow.js and TVM, and a phrase such as "fix bug" or "shape mismatch",
but never an op. A hit was taken if it is about importing a TensorFlow graph, has a fix, a maintainer's word
or a clear reproducer, says enough to state a trigger, and was not known to this project. Missing ops do not
count, and no importer has more than six. That gave 19 bugs. The last five are the first that qualified among
the hits of the searches for those threads' details, and so lean towards the same ops.

The triggers are model-labelled from excerpts of the threads and of some fixes, and were not tried on the
faulty releases. Where a thread does not give the cause, the trigger keeps to its reproducer. A trigger counts
only in a graph that TensorFlow finds valid, and only if an output depends on it. If it takes a run to show
the bug, that output's numbers must be compared. Triggers are not looked for inside functions, so the count
errs on the low side.
"""

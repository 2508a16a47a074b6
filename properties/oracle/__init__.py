"""The oracle: what TensorFlow says about a case, by static inference and by executing it.

The rest of shapesmith asks through `client.Oracle`. Only the worker process imports TensorFlow, and nothing
here imports the reference.
"""

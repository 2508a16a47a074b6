"""A reference importer and shape inferencer for TensorFlow graphs: file -> GraphDef -> Graph -> shapes."""

from shapesmith.reference.annotation import annotate
from shapesmith.reference.errors import FileError, GraphError
from shapesmith.reference.graph import Graph
from shapesmith.reference.importer import import_graph
from shapesmith.reference.inference import Inference, infer
from shapesmith.reference.loader import load, load_model
from shapesmith.reference.shapes import Shape
from shapesmith.reference.signature import Signature
from shapesmith.reference.tensor import Tensor

__all__ = [
    "FileError",
    "Graph",
    "GraphError",
    "Inference",
    "Shape",
    "Signature",
    "Tensor",
    "annotate",
    "import_graph",
    "infer",
    "load",
    "load_model",
]

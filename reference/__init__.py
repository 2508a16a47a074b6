"""A reference importer and shape inferencer for TensorFlow graphs: file -> GraphDef -> Graph -> shapes."""

from shapesmith.reference.domain.shapes import Shape
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import FileError, GraphError
from shapesmith.reference.files.loader import load, load_model
from shapesmith.reference.files.signature import Signature
from shapesmith.reference.importing.graph import Graph
from shapesmith.reference.importing.importer import import_graph
from shapesmith.reference.inference.annotation import annotate
from shapesmith.reference.inference.inferencer import infer
from shapesmith.reference.inference.results import Inference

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

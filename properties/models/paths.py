"""What a model's files alone can tell, before TensorFlow or the target has started."""

import glob
from pathlib import Path

from shapesmith import reference
from shapesmith.properties.graph.errors import UsageError

# The frozen model has to fit into one protobuf of 2 GiB, and several processes hold copies of it.
MOST_BYTES = 1_200_000_000
KERAS_FILES = (b"\x89HDF", b"PK\x03\x04")
SHARDS = "-?????-of-?????"


def is_saved_model(path: Path) -> bool:
    return path.is_dir() or path.stem.lower() == "saved_model"


def saved_model_folder(path: Path) -> Path | None:
    return (path if path.is_dir() else path.parent).absolute() if is_saved_model(path) else None


def checkpoint(path: Path) -> tuple[Path, list[Path]] | None:
    """Return the prefix and the data files of the model's checkpoint, or None if it has no checkpoint.

    The checkpoint lies in a SavedModel's folder, or beside a MetaGraph.
    """
    folder = saved_model_folder(path)
    prefix = folder / "variables" / "variables" if folder else path.with_suffix("").absolute()

    def files(ending: str) -> list[Path]:
        return [file for file in prefix.parent.glob(glob.escape(prefix.name) + ending) if file.is_file()]

    if files(".index"):
        return prefix, files(f".data{SHARDS}")
    # A checkpoint of format V1 has no index: it is one file, or a set of shards.
    endings = ("", SHARDS) if path.suffix.lower() == ".meta" else ()
    return next(((Path(f"{prefix}{ending}"), files(ending)) for ending in endings if files(ending)), None)


def check_model_files(path: Path) -> None:
    """Raise UsageError if the model is missing, too large, or a Keras file."""
    graphs: list[Path] = []
    if path.is_dir():
        graphs = sorted(path.glob("[sS]aved_model.*"))
    elif path.is_file():
        graphs = [path]
    _, weights = checkpoint(path) or (None, [])
    if (size := sum(file.stat().st_size for file in (*graphs[:1], *weights))) > MOST_BYTES:
        raise UsageError(
            f"{path} has {size / 1e9:.2f} GB with its weights. The limit is {MOST_BYTES / 1e9:g} GB."
        )
    if not graphs or _is_keras_file(graphs[0]):
        try:
            reference.load(path)
        except reference.GraphError as error:
            raise UsageError(str(error)) from None


def _is_keras_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in KERAS_FILES

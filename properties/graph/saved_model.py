"""The SavedModel that a case's graph was frozen from."""

import hashlib
from pathlib import Path, PurePosixPath

import msgspec

from shapesmith.properties.graph.files import write_bytes


class SavedModel(msgspec.Struct, frozen=True, omit_defaults=True):
    """One signature of a SavedModel.

    `inputs` and `outputs` map the signature's own names to the tensors of the frozen graph. A user's model
    lies in its `folder`. A recorded model has its `files` here, by their relative paths, and a `description`.

    The frozen graph computes the first call. For each variable that a call changes, `updates` maps the Const
    with its first value to the tensor with its next value.
    """

    signature: str
    tags: tuple[str, ...]
    inputs: dict[str, str]
    outputs: dict[str, str]
    updates: dict[str, str] = {}
    folder: str = ""
    files: dict[str, bytes] = {}
    description: str = ""

    def __post_init__(self) -> None:
        for path in map(PurePosixPath, self.files):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"The file {path} lies outside its SavedModel")

    def digest(self) -> str:
        """Return a hash of the signature, tags and files, but not the folder, which varies by machine."""
        content = msgspec.msgpack.encode([self.signature, self.tags, self.files], order="sorted")
        return hashlib.blake2b(content, digest_size=8).hexdigest()

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_bytes(folder / name, content)

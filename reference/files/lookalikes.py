"""Recognizes what people pass in place of a graph, such as a .keras file, and tells them what to do."""

import re
import shlex
import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

SAVED_MODEL_FILE = "[sS]aved_model.[pP][bB]*"

_EXPORT = (
    "This writes a Keras model as a SavedModel, to the folder `exported`:\n  python -c 'import keras, sys; "
    "keras.saving.load_model(sys.argv[1], compile=False).export(sys.argv[2])' {path} exported"
)
_TAR = rb".{257}ustar(\0|  \0)"
_UNTAR = "a tar archive. Unpack it with `tar -xf {path}`, and use the model inside"
_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_BY_FIRST_BYTES = {
    _TAR: _UNTAR,
    rb"version https://git-lfs": "a Git LFS pointer; fetch the model with `git lfs pull`",
    rb"....TFL3": "a TensorFlow Lite model; use the model that it was converted from",
    rb"\x89HDF": f"a Keras HDF5 (.h5) file. {_EXPORT}",
    _ZIP: f"a zip archive, such as a .keras file. {_EXPORT}",
    _GZIP: "a gzip archive; unpack it",
    rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a]": "an ONNX model; use the model that it was converted from",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as UTF-8",
    rb"\s*<(!DOCTYPE|!doctype|html)": "a web page; download the raw file",
    rb"\s*\Z": "empty",
}
_MOST_FOLDERS_NAMED = 5


def file_advice(data: bytes, path: str) -> str | None:
    """Return what kind of file `data` is and what to do about it, or None if it is no known non-graph format.

    The advice completes "it is ...". `path` serves only for the commands in it.
    """
    path = shlex.quote(path)
    if data.startswith(_ZIP) and (model := _zipped_model(data)):
        return f"a zip archive of a model. Unzip it with `unzip {path} -d unpacked`, and use {model}"
    if data.startswith(_GZIP) and re.match(_TAR, _gunzipped_start(data), re.DOTALL):
        return _UNTAR.format(path=path)
    for magic, advice in _BY_FIRST_BYTES.items():
        if re.match(magic, data, re.DOTALL):
            return advice.format(path=path)
    return None


def folder_advice(folder: Path) -> str:
    """Return a suffix for the error about a folder that is not a SavedModel.

    It names the SavedModels that lie one or two levels further down, and is "" if there are none.
    """
    for levels in "*", "*/*":
        if found := sorted({str(file.parent) for file in folder.glob(f"{levels}/{SAVED_MODEL_FILE}")}):
            return f"; use {' or '.join(map(shlex.quote, found[:_MOST_FOLDERS_NAMED]))}"
    return ""


def _zipped_model(data: bytes) -> str | None:
    """Return the shell-quoted path that a zip archive's model has once it is unpacked, or None.

    A SavedModel is preferred to a plain graph.
    """
    try:
        names = ZipFile(BytesIO(data)).namelist()
    except (BadZipFile, NotImplementedError, ValueError):
        return None
    if "model.weights.h5" in names:  # A .keras file may have a .pb among its assets.
        return None
    # Some Windows programs write backslashes, and macOS adds a hidden twin of each file.
    files = [PurePosixPath("unpacked", name.replace("\\", "/").lstrip("/")) for name in sorted(names)]
    files = [file for file in files if not file.name.startswith("._")]
    models = [file.parent for file in files if file.match(SAVED_MODEL_FILE)]
    models += [file for file in files if file.suffix.lower() in (".pb", ".pbtxt", ".meta")]
    return shlex.quote(str(models[0])) if models else None


def _gunzipped_start(data: bytes) -> bytes:
    """Return the first 512 bytes of the decompressed data, or no bytes if it is broken."""
    with suppress(zlib.error):
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(memoryview(data)[: 1 << 16], 512)
    return b""

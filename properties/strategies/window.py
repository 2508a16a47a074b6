"""A window that slides over the spatial axes of an image, for convolutions and poolings alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Defect, Site, wrong_attr

# These come from stems, patch embeddings, global poolings and atrous pyramids.
REAL_SIZES, REAL_STRIDES, REAL_RATES = (5, 7, 7, 8, 11, 14, 16), (4, 5, 8, 16), (4, 6, 8, 12, 18, 24)


@dataclass(frozen=True)
class Layout:
    """The order of an image's axes: channels first (NCHW) or channels last (NHWC)."""

    channels_first: bool

    def split(self, shape: Shape) -> tuple[int, Shape, int]:
        """Split a shape into its batch, its spatial dims and its channels."""
        return (shape[0], shape[2:], shape[1]) if self.channels_first else (shape[0], shape[1:-1], shape[-1])

    def join(self, batch: Any, spatial: Sequence[Any], channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self.channels_first else [batch, *spatial, channels]

    def name(self, rank: int) -> str:
        """Return the `data_format` for an image of `rank`, such as NHWC or NCDHW."""
        return "".join(self.join("N", "DHW"[5 - rank :], "C"))


@dataclass(frozen=True)
class Window:
    """A sliding window and the size of its `output`. Each list has one entry for each spatial axis."""

    sizes: list[int]
    strides: list[int]
    dilations: list[int]
    padding: str
    pads: list[tuple[int, int]]
    output: list[int]

    def attrs(self, layout: Layout | None = None) -> dict[str, Any]:
        """Return the attributes that all windowed ops share: strides, padding, data format and explicit pads.

        Pass no `layout` for an op that has no `data_format`.
        """
        if layout is None:
            return {"strides": [1, *self.strides, 1], "padding": self.padding}
        attrs: dict[str, Any] = {
            "strides": layout.join(1, self.strides, 1),
            "padding": self.padding,
            "data_format": layout.name(len(self.sizes) + 2),
        }
        if self.padding == "EXPLICIT":
            attrs["explicit_paddings"] = [
                pad for pair in layout.join((0, 0), self.pads, (0, 0)) for pad in pair
            ]
        return attrs


def layout(b: Builder) -> Layout:
    return Layout(b.use_feature("nchw", 3))


def window(
    b: Builder, spatial: Shape, *, dilated: bool = False, explicit: bool = False, even: bool = False
) -> Window:
    """Draw a window that fits an image with the `spatial` dims.

    The window may have dilations only if `dilated`, and EXPLICIT padding only if `explicit`. A pooling, which
    is not `dilated`, also keeps its pads below the window's size. An `even` window has the same stride on all
    axes.
    """
    padding = "EXPLICIT" if explicit and b.use_feature("explicit-padding", 4) else b.pick(["VALID", "SAME"])
    is_strided, is_dilated = b.one_in(2), dilated and b.use_feature("dilation", 3)
    # Either the window or its dilation may be large.
    real_rate = b.enlarged(0, REAL_RATES) if dilated and "dilation" in b.features else 0
    real_size = 0 if real_rate else b.enlarged(0, REAL_SIZES)
    real_stride = b.enlarged(0, REAL_STRIDES) if is_strided else 0
    result = Window([], [], [], padding, [], [])
    for extent in spatial:
        if even and result.strides:
            stride = result.strides[0]
        elif is_strided:
            stride = b.between(1, 3)
        else:
            stride = 1
        stride = real_stride or stride
        dilation = real_rate or (b.between(1, 3) if is_dilated else 1)
        pads = (b.between(0, 2), b.between(0, 2)) if padding == "EXPLICIT" else (0, 0)
        padded = extent + sum(pads)
        largest = max(REAL_SIZES) if padding == "SAME" else (padded - 1) // dilation + 1
        size = b.between(1 if dilated else max(pads) + 1, min(4, largest))
        size = min(real_size, largest) or size
        span = 1 if padding == "SAME" else (size - 1) * dilation + 1
        result.sizes.append(size)
        result.strides.append(stride)
        result.dilations.append(dilation)
        result.pads.append(pads)
        result.output.append((padded - span) // stride + 1)
    return result


def layout_of(site: Site) -> Layout:
    return Layout(str(site.attr("data_format")).startswith("NC"))


def with_spatial(name: str, label: str, value: int) -> Defect:
    """Return a defect that sets the attribute `name` to `value` for the first spatial axis.

    The defect's label is `name`, a hyphen and `label`.
    """

    def changed(site: Site) -> list[int]:
        entries = list(site.attr(name))
        entries[2 if layout_of(site).channels_first else 1] = value
        return entries

    return wrong_attr(name, label, changed)


def too_short(name: str) -> Defect:
    """Return a defect that drops the last entry of the list attribute `name`."""
    return wrong_attr(name, "length", lambda site: site.attr(name)[:-1])


def _wrong_pads(site: Site) -> None:
    require("explicit_paddings" in site.signature.kinds and "explicit-padding" in site.b.features)
    padding, pads = site.b.pick(
        [
            ("EXPLICIT", [0] * 6),
            ("EXPLICIT", [0, 0, 0, 0, -1, 0, 0, 0]),
            ("EXPLICIT", [1] + [0] * 7),
            ("SAME", [0] * 8),
        ]
    )
    site.set_attr("padding", padding)
    site.set_attr("explicit_paddings", pads)


def overhang(site: Site) -> int:
    """Make the padding VALID, and return a window size that is too large for the first spatial axis.

    The window overhangs by two strides. With one stride or less the case would be disputed, because kernels
    then return an empty tensor.
    """
    site.set_attr("padding", "VALID")
    if "explicit_paddings" in site.signature.kinds:
        site.set_attr("explicit_paddings", [])
    order = layout_of(site)
    _, sizes, _ = order.split(site.data.shape)
    _, strides, _ = order.split(tuple(site.attr("strides")))
    return sizes[0] + 2 * strides[0]


WINDOW_DEFECTS = [
    with_spatial("strides", "zero", 0),
    too_short("strides"),
    Defect("pads", _wrong_pads),
    wrong_attr("padding", "name", lambda site: site.attr("padding").lower()),
]

"""Viewer states: the JSON that follows `#!` in a Neuroglancer address."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import numpy as np

State = dict[str, Any]

CACHE_BYTES = 400_000_000
POINT_SPACING_PX = 12
"""On the screen, between the points of a thinned plane. The client's own 8 costs twice as much to draw."""

IMAGE_SHADER = """\
#uicontrol invlerp brightness(range=[{low:.9g}, {high:.9g}], window=[{least:.9g}, {most:.9g}])
#uicontrol vec3 colour color(default="{colour}")
#uicontrol bool grey checkbox(default={grey})
void main() {{
  emitRGB(grey ? vec3({alone}) : colour * brightness());
}}
"""

# The client sizes markers in screen pixels. Its own uniforms give the zoom, so that a ring can keep
# clear of what it surrounds. Once that is too small to see, the ring fades into a dot.
RING_SHADER = """\
{controls}void main() {{
  vec3 tint; float gap; float width;
  {style}
  float size = prop_radius() * length(uModelViewProjection[0].xy / uCircleParams.xy);
  float far = 1.0 - smoothstep(1.5, 3.0, size);
  setPointMarkerColor(vec4(tint, far));
  setPointMarkerBorderColor(vec4(tint, 1.0));
  setPointMarkerSize(1.5 * size + gap * min(1.0, size / 8.0) + 1.0);
  setPointMarkerBorderWidth(width * clamp(size / 12.0, 0.5, 1.0));
}}
"""


def image_layer(
    name: str,
    source: str,
    colour: str,
    display_range: tuple[float, float],
    *,
    dtype: str = "uint16",
    inverted: bool = False,
    grey: bool = False,
) -> State:
    """One channel, added to those below it. In grey, an `inverted` one is dark on white, as it was scanned."""
    low, high = display_range
    margin = abs(high - low) / 2
    least, most = min(low, high) - margin, max(low, high) + margin
    if np.issubdtype(dtype, np.integer):
        # The client drops a shader whose bounds are not values of the image's type.
        limits = np.iinfo(dtype)
        bounds = [least, np.floor(low), np.ceil(high), most]
        least, low, high, most = np.round(bounds).clip(limits.min, limits.max).tolist()
    window = {"least": least, "most": most}
    alone = "1.0 - brightness()" if inverted else "brightness()"
    shader = IMAGE_SHADER.format(
        low=low, high=high, colour=colour, alone=alone, grey=json.dumps(grey), **window
    )
    return {
        "type": "image",
        "name": name,
        "source": source,
        "shader": shader,
        "blend": "additive",
        "opacity": 1,
    }


def ring_layer(name: str, source: str, style: str, colours: dict[str, str], *, visible: bool = True) -> State:
    """Points with a `radius` in voxels, as rings.

    `style` is GLSL that sets `tint`, and `gap` and `width` in screen pixels. It may use the names in `colours`.
    """
    controls = "".join(f'#uicontrol vec3 {key} color(default="{value}")\n' for key, value in colours.items())
    return {
        "type": "annotation",
        "name": name,
        "source": source,
        "shader": RING_SHADER.format(controls=controls, style=style),
        "annotationColor": next(iter(colours.values())),
        "crossSectionAnnotationSpacing": POINT_SPACING_PX,
        "visible": visible,
    }


def plane_view(
    voxel_size_um: tuple[float, float, float], size: tuple[int, int], plane: int, layers: Iterable[State]
) -> State:
    """The whole of one plane, with that plane's points alone."""
    x, y, z = voxel_size_um
    finest = min(voxel_size_um)
    return {
        "dimensions": {axis: [um * 1e-6, "m"] for axis, um in zip("xyz", voxel_size_um, strict=True)},
        "position": [size[0] / 2, size[1] / 2, plane + 0.5],
        # These two count in the finest of the voxel's edges.
        "crossSectionScale": max(size[0] * x / 1000, size[1] * y / 700) / finest,
        "crossSectionDepth": 0.49 * z / finest,
        "layers": list(layers),
        "layout": "xy",
        "showAxisLines": False,
        "showDefaultAnnotations": False,
        "crossSectionBackgroundColor": "#000000",
        # The client's own prefetching follows the motion of the view, which a jump misleads.
        "prefetch": False,
        "gpuMemoryLimit": CACHE_BYTES,
        "systemMemoryLimit": CACHE_BYTES,
    }


def state_url(client_url: str, state: State) -> str:
    return f"{client_url}#!{quote(json.dumps(state, separators=(',', ':')), safe=':/')}"

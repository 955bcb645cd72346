"""A project's status, in words."""

import re
from collections.abc import Iterator

from ngcellboost.workflows.status import BrainStatus, MarkerStatus, ProjectStatus


def status_lines(status: ProjectStatus, files: bool) -> Iterator[str]:
    for brain in status.brains:
        yield from _brain_lines(brain, files)
    for marker, generation in status.detectors.items():
        yield f"Detector for {marker}: {generation}"
    yield f"Next: {status.next_step}"


def _brain_lines(brain: BrainStatus, files: bool) -> Iterator[str]:
    spacing = f"{brain.section_spacing_um:g} um apart" if brain.section_spacing_um else "unrelated"
    yield (
        f"{brain.name}: {len(brain.sections)} sections ({brain.sections[0]} to {brain.sections[-1]}, {spacing}), "
        f"{brain.size[0]} x {brain.size[1]} pixels of {brain.pixel_size_um:g} um; {', '.join(brain.files)}"
    )
    for name, marker in brain.markers.items():
        yield f"  {name}: {_marker_text(marker)}"
    # Where the names do not tell the numbers, nobody could guess them.
    named = any(
        all(n in map(int, re.findall(r"\d+", file)) for n, file in own.items())
        for own in brain.files.values()
    )
    if files or not named:
        for number in brain.sections:
            yield f"  section {number}: {', '.join(own[number] for own in brain.files.values())}"


def _marker_text(marker: MarkerStatus) -> str:
    found = ", ".join(f"{count:,} {name}" for name, count in marker.counts.items()) or "no candidates yet"
    notes = [
        found + (f" ({marker.generation})" if marker.generation else ""),
        "out of date" if marker.counts and not marker.up_to_date else "",
        f"sections {', '.join(map(str, marker.skipped))} skipped" if marker.skipped else "",
        "labels: "
        + (", ".join(f"{count:,} {kind}" for kind, count in marker.labels.items() if count) or "none"),
        f"{marker.set_aside:,} set aside, as their sections were replaced" if marker.set_aside else "",
    ]
    return "; ".join(filter(None, notes))

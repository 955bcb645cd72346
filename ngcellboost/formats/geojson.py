"""What points and outlines have in common in QuPath's GeoJSON."""

import json
from pathlib import Path
from typing import Any


def features_of(content: Any) -> list[Any]:
    """Return the features of a collection, of a bare list of them, or of a file that is a single one."""
    features = content.get("features", [content]) if isinstance(content, dict) else content
    return features if isinstance(features, list) else []


def geometry_of(feature: Any) -> Any:
    """A bare geometry may stand in a feature's place."""
    return feature.get("geometry", feature) or {}


def plane_of(geometry: Any) -> Any:
    """QuPath leaves out the first plane, so only a file's other features tell that it is of a stack."""
    return (geometry.get("plane") or {}).get("z")


def class_of(properties: Any) -> Any:
    """Return the classification, in any of the forms that QuPath has given it, or else the name."""
    classification = properties.get("classification") or {}
    if not isinstance(classification, str):
        classification = classification.get("name") or ": ".join(classification.get("names", ()))
    return classification or properties.get("name")


def annotation(geometry: dict[str, Any], name: str, **properties: Any) -> dict[str, Any]:
    own = {"objectType": "annotation", "classification": {"name": name}}
    return {"type": "Feature", "geometry": geometry, "properties": own | properties}


def write_features(path: Path, features: list[dict[str, Any]]) -> None:
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")

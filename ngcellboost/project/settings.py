"""The settings file, `ngcellboost.toml`."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ngcellboost.errors import InputError
from ngcellboost.project.files import FORMAT, replacing, require_known_format

NEW_FILE = f"""\
# The settings of an ngcellboost project. Lengths are in micrometres.
format = {FORMAT}

# [markers.signal]
# cell_diameter_um = 12
"""


class StrictModel(BaseModel):
    """What a user or a page supplies: unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class MarkerSettings(StrictModel):
    """How one marker's cells are sought. What is not set here comes from the detector or the preset."""

    cell_diameter_um: float | None = Field(None, ge=2, le=100)
    background_sigma_um: float | None = Field(None, ge=16, le=500)
    threshold_noise: float | None = Field(None, gt=0)
    threshold_grey: float | None = Field(None, gt=0)
    wrong_positives: float = Field(0.05, gt=0, lt=0.5)
    missed_cells: float = Field(0.05, gt=0, lt=0.5)


class LabelSettings(StrictModel):
    url: str | None = None
    """A database URL. Without one the store is a SQLite file in the project folder."""


Key = Annotated[
    str,
    Field(
        pattern=r"^([^\sA-Z]|Enter|Space|Backspace|Delete|Home|End|Page(Up|Down)|Arrow(Left|Right|Up|Down))$"
    ),
]


class KeySettings(StrictModel):
    """The keys of the review. The defaults are ones that Neuroglancer leaves free."""

    confirm: Key = "c"
    dispute: Key = "d"
    cant_tell: Key = "t"
    undo: Key = "u"
    back: Key = "j"
    forward: Key = "k"
    mark: Key = "m"
    field_done: Key = "y"
    signal_alone: Key = "f"
    other_channel_alone: Key = "g"
    hide_markers: Key = "i"
    peek_before: Key = "q"
    peek_after: Key = "w"
    copy_link: Key = "p"
    help: Key = "?"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        actions: dict[str, str] = {}
        for action, key in self:
            if actions.setdefault(key, action) != action:
                raise ValueError(f"{actions[key]} and {action} both have the key {key}; give one another")
        return self


WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[A-Za-z0-9._~/-]*)?$")]


class ServerSettings(StrictModel):
    port: int = Field(8642, ge=1, le=65535)
    public_url: WebAddress | None = None
    """Where colleagues reach the server, if that is through a reverse proxy."""
    hosts: tuple[str, ...] = ()
    """Further names by which browsers may call this machine."""
    lease_minutes: float = Field(5, gt=0, le=24 * 60)
    """How long an item stays with an annotator who has left it."""
    neuroglancer_url: WebAddress = "https://neuroglancer-demo.appspot.com/"
    """The client that read-only links open in. The server never calls it."""


class ToleranceSettings(StrictModel):
    """What a finished brain may have. An error rate passes once its whole interval is within its tolerance."""

    wrong_positives: float = Field(0.10, gt=0, lt=1)
    missed_cells: float = Field(0.15, gt=0, lt=1)
    count_margin: float = Field(0.15, gt=0, lt=1)
    """How far the corrected count's interval may reach either way, as a share of the count."""


class CountSettings(StrictModel):
    section_thickness_um: float | None = Field(None, gt=0)
    """Needed only if it is less than the spacing, because the sections between were not numbered."""


class Settings(StrictModel):
    format: int = FORMAT
    markers: dict[str, MarkerSettings] = Field(default_factory=dict)
    labels: LabelSettings = Field(default_factory=LabelSettings)
    tolerances: ToleranceSettings = Field(default_factory=ToleranceSettings)
    counts: CountSettings = Field(default_factory=CountSettings)
    keys: KeySettings = Field(default_factory=KeySettings)
    server: ServerSettings = Field(default_factory=ServerSettings)

    def marker(self, name: str) -> MarkerSettings:
        return self.markers.get(name) or MarkerSettings()


def read_settings(path: Path) -> Settings:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}): mend it in a text editor.") from None
    if isinstance(values.get("format"), int):
        require_known_format(values["format"], path)
    return _validated(values, path)


def save_marker_settings(path: Path, marker: str, **values: float) -> None:
    """Change values in the file, and keep the user's comments."""
    import tomlkit

    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    document.setdefault("markers", tomlkit.table(is_super_table=True)).setdefault(marker, {}).update(values)
    _validated(document.unwrap(), path)
    with replacing(path, durable=True) as temporary:
        temporary.write_text(document.as_string(), encoding="utf-8")
        # The file may hold a database password.
        temporary.chmod(path.stat().st_mode)


def _validated(values: dict[str, Any], path: Path) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            raise InputError(f"In {path}, {key} cannot be {problem['input']!r}: {problem['msg']}.") from None
        nearest = difflib.get_close_matches(key, _keys(Settings, values), n=1, cutoff=0)[0]
        raise InputError(f"In {path}, {key} is not a setting: did you mean {nearest}?") from None


def _keys(table: type[BaseModel], values: Any, prefix: str = "") -> list[str]:
    """Return every dotted key that `table` takes, given the names that the user chose in `values`."""
    keys = []
    for name, field in table.model_fields.items():
        keys.append(prefix + name)
        inner = values.get(name, {}) if isinstance(values, dict) else {}
        kind = (get_args(field.annotation) or [field.annotation])[-1]
        if kind is field.annotation and isinstance(kind, type) and issubclass(kind, BaseModel):
            keys += _keys(kind, inner, f"{prefix}{name}.")
        elif isinstance(kind, type) and issubclass(kind, BaseModel) and isinstance(inner, dict):
            keys += [
                key for chosen in inner for key in _keys(kind, inner[chosen], f"{prefix}{name}.{chosen}.")
            ]
    return keys

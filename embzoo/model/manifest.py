"""The record of how a model was made. These types are the format's one definition."""

from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

from embzoo.artifacts.corpus import TextStage

FORMAT = 1
ID_LENGTH = 16
ID_PATTERN = f"[0-9a-f]{{{ID_LENGTH}}}"

ModelId = Annotated[str, msgspec.Meta(pattern=f"^{ID_PATTERN}$", max_length=ID_LENGTH)]
UtcTime = Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)$")]
"""In one zone and form, so that times sort as text."""
FileName = Annotated[str, msgspec.Meta(pattern=r"^[a-z_]+\.(json|npy)$")]


class StageRecord(TypedDict):
    """A stage of the canonical spec, and the code behind it."""

    name: str
    kind: str
    options: dict[str, bool | int | float | str]
    revision: int
    package: str
    version: str
    files: dict[str, str]
    """The SHA-256 of the unpacked content of each file option."""
    paths: NotRequired[dict[str, str]]
    """Where each of those files was, if the option gives a relative path."""
    source: NotRequired[str]
    """A hash of the stage's code, for a stage that is not built in."""


class StepRecord(TypedDict):
    """A piece of work: reading, counting, or a stage that runs by itself."""

    name: str
    seconds: float
    peak_memory: int
    """The most bytes that the process held resident during the step."""
    cached: bool
    facts: dict[str, Any]
    notes: NotRequired[list[str]]
    """What the user was told, and is told again whenever the result is reused."""


class VectorsRecord(TypedDict):
    words: int
    dimensions: int
    parts: list[str]
    words_without_vector: int


class FileRecord(TypedDict):
    sha256: str
    bytes: int


class Manifest(TypedDict):
    """Everything known of a model's making."""

    format: Annotated[int, msgspec.Meta(ge=FORMAT, le=FORMAT)]
    id: ModelId
    created: UtcTime
    spec: str
    """The canonical form."""
    spec_as_typed: str
    stages: list[StageRecord]
    corpus: dict[str, Any] | None
    """Its `source`, `sha256`, `tokens` and `documents`, and how it was read."""
    parent: NotRequired[ModelId]
    """The model that post-processors were applied to, or that training started from."""
    history: NotRequired[list[str]]
    """For a child, the canonical spec of its first ancestor, then of each `apply` since."""
    encoder: NotRequired[list[TextStage]]
    """What new text passes through, beside the phrases."""
    imported: NotRequired[dict[str, Any]]
    """The file that the vectors came from."""
    seed: int
    device: str
    backend: str
    threads: int
    steps: list[StepRecord]
    versions: dict[str, str]
    vectors: VectorsRecord
    files: dict[FileName, FileRecord]


def json_schema() -> dict[str, Any]:
    """The schema that registry/manifest.schema.json holds."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Manifest)

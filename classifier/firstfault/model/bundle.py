"""A trained model as a folder of plain data. docs/training.md describes the files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np
from isal import isal_zlib

from firstfault.background import meanwhile
from firstfault.errors import BundleError
from firstfault.model.encoder import Encoder
from firstfault.model.heads import ContextHead, LexicalHead, Linear
from firstfault.model.index import Index
from firstfault.model.issues import Issues
from firstfault.model.ranker import Calibration, Network
from firstfault.taxonomy import Taxonomy, load_taxonomy
from firstfault_model import BUNDLE

FORMAT = 2
MANIFEST = "bundle.json"
ENCODER, TOKENIZER, ARRAYS, ISSUES, TAXONOMY, RANKER = FILES = (
    "encoder.onnx",
    "tokenizer.json",
    "arrays.npz",
    "issues.jsonl",
    "taxonomy.toml",
    "ranker.onnx",
)

T = TypeVar("T")


@dataclass(frozen=True)
class Thresholds:
    head: float
    """Below this chance, the nearest corpus entries vote."""
    near: float
    """Entries less alike than this have no vote."""
    words: float
    """Up to this chance by the words alone, the encoder is asked too."""


@dataclass(frozen=True)
class TextModel:
    """The part of a bundle that reads single messages."""

    classes: list[str]
    taxonomy: Taxonomy
    thresholds: Thresholds
    encoder: Encoder
    lexical: LexicalHead
    dense: Linear
    """Takes an embedding followed by the lexical head's logits."""
    context: ContextHead
    corpus: Issues
    sureness: Linear
    """The chance that a message's label is right, as found on held-out examples."""


@dataclass(frozen=True)
class Bundle(TextModel):
    version: str
    ranker: Network
    calibration: Calibration
    encoder_id: str
    """Vectors stored under another id must be made again."""


def read_manifest(folder: Path) -> dict[str, Any]:
    """Also checks the other files against it."""
    with _naming_damage(folder):
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        if (found := manifest["format"]) not in range(1, FORMAT + 1):
            raise BundleError(f"the model in {folder} has format {found}; this release reads up to {FORMAT}")
        for name in FILES if found == FORMAT else set(FILES) - {RANKER}:
            if checksum(folder / name) != manifest["checksums"][name]:
                raise BundleError(f"the model in {folder} is damaged: {name} does not match its checksum")
        return manifest


def load_bundle(folder: Path, *, lazy: bool = False) -> Bundle:
    """Format 1 had a ranker for other features. It takes the shipped one, and keeps all else.

    It also had no context head, and always asked its encoder.
    """
    manifest = read_manifest(folder)
    ranker_folder, ranker_manifest = (folder, manifest) if manifest["format"] > 1 else (BUNDLE, read_manifest(BUNDLE))
    with _naming_damage(folder):
        ranker = cache(lambda: Network(ranker_folder / RANKER))
        with meanwhile([ranker]), np.load(folder / ARRAYS, allow_pickle=False) as stored:
            encoder = Encoder(folder / ENCODER, folder / TOKENIZER)
            if not lazy:
                encoder.load()
            arrays = to_arrays(ContextHead.empty(len(manifest["classes"])), "context") | dict(stored)
            taxonomy, thresholds = load_taxonomy(folder / TAXONOMY), manifest["thresholds"]
        return Bundle(
            version=manifest["version"],
            classes=manifest["classes"],
            taxonomy=taxonomy,
            thresholds=Thresholds(thresholds["head"], thresholds["near"], thresholds.get("words", 1)),
            encoder=encoder,
            lexical=from_arrays(LexicalHead, arrays, "lexical"),
            dense=from_arrays(Linear, arrays, "dense"),
            context=from_arrays(ContextHead, arrays, "context"),
            ranker=ranker(),
            calibration=Calibration.from_json(ranker_manifest["calibration"]),
            corpus=Issues(
                from_arrays(Index, arrays, "index"), arrays["labels"], (folder / ISSUES).read_bytes().splitlines()
            ),
            sureness=from_arrays(Linear, arrays, "sureness"),
            encoder_id=manifest["checksums"][ENCODER],
        )


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BundleError(f"cannot load the model in {folder}: {error.filename}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"the model in {folder} is damaged: {MANIFEST} is not valid ({error})") from error


def checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = isal_zlib.crc32(block, value)
    return f"{value:08x}"


def to_arrays(value: Any, name: str) -> dict[str, Any]:
    """Flattens nested dataclasses of arrays, with dotted names."""
    if not is_dataclass(value):
        return {name: value}
    parts = (to_arrays(getattr(value, field.name), f"{name}.{field.name}") for field in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def from_arrays(kind: type[T], arrays: dict[str, Any], name: str) -> T:
    return kind(
        **{
            field: arrays[key] if (key := f"{name}.{field}") in arrays else from_arrays(part, arrays, key)
            for field, part in get_type_hints(kind).items()
        }
    )

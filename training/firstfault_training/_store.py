"""Writes a bundle. `firstfault.model.bundle` reads it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from firstfault.cause.features import OWN, RELATIONS
from firstfault.model import bundle
from firstfault.model.bundle import TextModel, checksum, to_arrays
from firstfault.model.ranker import Calibration


def write_bundle(folder: Path, model: TextModel, calibration: Calibration, about: dict[str, Any]) -> None:
    """The ONNX files, the tokenizer and the taxonomy are in `folder` already. `about` goes into the manifest."""
    parts = {"lexical": model.lexical, "dense": model.dense, "context": model.context}
    parts |= {"index": model.corpus.index, "labels": model.corpus.labels, "sureness": model.sureness}
    np.savez(
        folder / bundle.ARRAYS,
        **{key: array for name, part in parts.items() for key, array in to_arrays(part, name).items()},
    )
    (folder / bundle.ISSUES).write_bytes(b"".join(record + b"\n" for record in model.corpus.records))
    manifest = {
        "format": bundle.FORMAT,
        **about,
        "features": {"own": OWN, "relations": RELATIONS},
        "calibration": calibration.to_json(),
        "classes": model.classes,
        "thresholds": asdict(model.thresholds),
        "checksums": {name: checksum(folder / name) for name in bundle.FILES},
    }
    (folder / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")

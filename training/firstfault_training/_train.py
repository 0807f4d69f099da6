"""A training run, from the sources to a finished bundle."""

import logging
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from firstfault.errors import InputError
from firstfault.model import bundle
from firstfault.model.bundle import TextModel, read_manifest
from firstfault.model.encoder import Encoder
from firstfault.model.lexical import Floats
from firstfault.model.ranker import Calibration
from firstfault.taxonomy import Taxonomy
from firstfault_model import BUNDLE
from firstfault_training._context import with_context_heads
from firstfault_training._examples import Example
from firstfault_training._held_out import held_out_marks
from firstfault_training._material import Material, gather
from firstfault_training._samples import FOLDS
from firstfault_training._sources import Sources, read_taxonomy
from firstfault_training._store import write_bundle
from firstfault_training._text_model import Blend, Heads, fit_blend, fit_heads, fit_sureness, text_model

log = logging.getLogger(__name__)

_EXPORT_PROBES = 100
_FEWEST_TO_FOLD = 500
_ALL = FOLDS
"""The number of the part that leaves no fold out."""


@dataclass(frozen=True)
class Recipe:
    version: str
    base_model: str
    epochs: int
    encoder_from: Path | None = None
    processes: int = 1


def train(sources: Sources, recipe: Recipe, out: Path) -> None:
    """`out` changes only once the new bundle is whole."""
    if out.exists() and not (out / bundle.MANIFEST).is_file() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not a bundle; choose another --out")
    taxonomy_text = sources.taxonomy_text()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".firstfault-") as scratch:
        folder = Path(scratch)
        (folder / bundle.TAXONOMY).write_text(taxonomy_text, encoding="utf-8")
        material = gather(sources, read_taxonomy(folder / bundle.TAXONOMY))
        fit(material, recipe, folder, {"left_out": list(sources.left_out)})
        for name in (*bundle.FILES, bundle.MANIFEST):
            (folder / name).replace(out / name)


def fit(material: Material, recipe: Recipe, folder: Path, about: dict[str, Any]) -> None:
    """`folder` holds the taxonomy, and gets the rest of the bundle.

    The text model is fitted once without each fold, so that all that is fitted after it meets it as strangers will.
    """
    taxonomy, examples = read_taxonomy(folder / bundle.TAXONOMY), material.examples
    classes = sorted({each["label"] for each in examples})
    parts = [*range(FOLDS if len(examples) >= _FEWEST_TO_FOLD else 0), _ALL]
    log.info("%d examples in %d classes; fitting the text model %d times", len(examples), len(classes), len(parts))
    fitted = Parallel(recipe.processes)(delayed(_fit_part)(examples, part, taxonomy, recipe, folder) for part in parts)
    encoders = [
        _encoder_in(_folder_of(part, recipe, folder), known) for part, (_, known, _) in zip(parts, fitted, strict=True)
    ]

    def models(blend: Blend) -> list[TextModel]:
        return [
            text_model(heads, classes, taxonomy, encoder, blend)
            for (heads, _, _), encoder in zip(fitted, encoders, strict=True)
        ]

    unseen = [[each for each in examples if each["fold"] == part] for part in parts[:-1]]
    *trials, model = models(fit_blend(list(zip(models(Blend()), unseen, strict=False))))
    model = replace(model, sureness=fit_sureness(list(zip(trials, unseen, strict=True))))
    trials = [replace(each, sureness=model.sureness) for each in trials]
    *trials, model = with_context_heads([*trials, model], material.labelled)

    calibration, about_ranker = _make_ranker(material, trials, recipe, folder)
    if recipe.encoder_from:
        for name in (bundle.ENCODER, bundle.TOKENIZER):
            shutil.copyfile(recipe.encoder_from / name, folder / name)
    trained_on = {
        "reports": sum(bool(each["record"]) for each in examples),
        "messages": sum(not (each["record"] or each["is_real"]) for each in examples),
        "real_messages": sum(each["is_real"] for each in examples),
        "by_class": dict(sorted(Counter(each["label"] for each in examples).items())),
    }
    about = about | {"encoder": fitted[-1][2], "trained_on": trained_on, "ranker": about_ranker}
    about["held_out"] = held_out_marks(list(zip(trials, unseen, strict=True)))
    write_bundle(folder, model, calibration, {"version": recipe.version, **about})


def _folder_of(part: int, recipe: Recipe, folder: Path) -> Path:
    """Where that part's encoder is."""
    return recipe.encoder_from or (folder if part == _ALL else folder / f"without-fold-{part}")


def _encoder_in(folder: Path, known: dict[str, Floats]) -> Encoder:
    """`known` holds the vectors that are made already, and gets the new ones."""
    encoder = Encoder(folder / bundle.ENCODER, folder / bundle.TOKENIZER)
    embed = encoder.embed
    encoder.embed = cache(lambda masked: known[masked] if masked in known else known.setdefault(masked, embed(masked)))
    return encoder


@cache
def _vectors_of_kept(_folder: Path, _checksum: str) -> dict[str, Floats]:
    """A kept encoder serves all parts, so a process embeds each example once."""
    return {}


def _fit_part(
    examples: Sequence[Example], part: int, taxonomy: Taxonomy, recipe: Recipe, folder: Path
) -> tuple[Heads, dict[str, Floats], dict[str, Any]]:
    """Also gives the examples' vectors, and what the manifest says of the encoder."""
    seen = [each for each in examples if each["fold"] != part]
    folder = _folder_of(part, recipe, folder)
    if recipe.encoder_from:
        manifest = read_manifest(folder)
        about, known = (
            manifest["encoder"] | {"kept": True},
            _vectors_of_kept(folder, manifest["checksums"][bundle.ENCODER]),
        )
    else:
        about, known = _tune_encoder(recipe, seen, taxonomy, folder), {}
    encoder = _encoder_in(folder, known)
    for each in examples:
        encoder.embed(each["masked"])
    return fit_heads(seen, sorted({each["label"] for each in examples}), taxonomy, encoder), known, about


def _tune_encoder(recipe: Recipe, examples: Sequence[Example], taxonomy: Taxonomy, folder: Path) -> dict[str, Any]:
    from firstfault_training._export import export_encoder
    from firstfault_training._finetune import fine_tune

    folder.mkdir(exist_ok=True)
    tuned = fine_tune(recipe.base_model, examples, taxonomy, recipe.epochs)
    probes = [each["masked"] for each in examples[:: len(examples) // _EXPORT_PROBES + 1]]
    cosine = export_encoder(tuned, folder, probes)
    log.info("exported the encoder; mean cosine to the torch model %.4f", cosine)
    name = Path(recipe.base_model).name if Path(recipe.base_model).is_dir() else recipe.base_model
    return {"base_model": name, "epochs": recipe.epochs, "export_cosine": round(cosine, 4)}


def _make_ranker(
    material: Material, trials: Sequence[TextModel], recipe: Recipe, folder: Path
) -> tuple[Calibration, dict[str, Any]]:
    if not (material.labelled and trials):
        log.info("too few labelled jobs to rank on, so the shipped ranker is kept")
        shutil.copyfile(BUNDLE / bundle.RANKER, folder / bundle.RANKER)
        return Calibration.from_json(read_manifest(BUNDLE)["calibration"]), {"from": "the shipped bundle"}
    from firstfault_training._ranker import fit_ranker

    log.info("fitting the ranker on %d labelled jobs and %d made ones", len(material.labelled), len(material.made))
    calibration, about = fit_ranker(material, trials, folder / bundle.RANKER, recipe.processes)
    kept = "The heads and the ranker are fitted without the scored fold. The encoder was kept, and may have seen it."
    return calibration, about | ({"folds": kept} if recipe.encoder_from else {})

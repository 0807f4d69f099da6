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

from firstfault.errors import InputError
from firstfault.model import bundle
from firstfault.model.bundle import Ranker, TextModel, load_bundle, read_manifest
from firstfault.model.encoder import Encoder
from firstfault.taxonomy import Taxonomy
from firstfault_model import BUNDLE
from firstfault_training.compose.jobs import composed_jobs
from firstfault_training.examples import Example, build_dataset
from firstfault_training.held_out import held_out_marks
from firstfault_training.labelled_logs import labelled_logs
from firstfault_training.ranker import fit_ranker
from firstfault_training.rows import load_rows, rows_of, save_rows
from firstfault_training.sources import Sources, read_taxonomy
from firstfault_training.store import write_bundle
from firstfault_training.text_model import Blend, fit_blend, fit_text_model, with_relevance, with_sureness

log = logging.getLogger(__name__)

_COMPOSED_JOBS = 4000
_EXPORT_PROBES = 100


@dataclass(frozen=True)
class Recipe:
    version: str
    base_model: str
    epochs: int
    encoder_from: Path | None = None


def train(sources: Sources, recipe: Recipe, out: Path) -> None:
    """`out` changes only once the new bundle is whole."""
    if out.exists() and not (out / bundle.MANIFEST).is_file() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not a bundle; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".firstfault-") as scratch:
        _build(sources, recipe, Path(scratch))
        for name in (*bundle.FILES, bundle.MANIFEST):
            Path(scratch, name).replace(out / name)


def _build(sources: Sources, recipe: Recipe, folder: Path) -> None:
    (folder / bundle.TAXONOMY).write_text(sources.taxonomy_text(), encoding="utf-8")
    taxonomy = read_taxonomy(folder / bundle.TAXONOMY)
    dataset = build_dataset(sources.examples(), taxonomy)
    classes = sorted(dataset.unique("label"))
    every: list[Example] = dataset.to_list()
    seen, unseen = ([each for each in every if each["held_out"] == side] for side in (False, True))
    log.info(
        "%d examples in %d classes; %d are held out to calibrate and measure", len(every), len(classes), len(unseen)
    )

    about_encoder = _make_encoder(recipe, seen, taxonomy, folder)
    encoder = Encoder(folder / bundle.ENCODER, folder / bundle.TOKENIZER)
    encoder.embed = cache(encoder.embed)

    log.info("fitting the heads")
    blend = fit_blend(fit_text_model(seen, classes, taxonomy, encoder, Blend()), unseen)
    trial = with_relevance(fit_text_model(seen, classes, taxonomy, encoder, blend), seen, unseen)
    trial = with_sureness(trial, unseen)
    model = fit_text_model(every, classes, taxonomy, encoder, blend)
    model = replace(model, relevance=trial.relevance, sureness=trial.sureness)

    log.info("fitting the ranker")
    ranker, about_ranker = _make_ranker(sources, model, trial, unseen)
    trained_on = {
        "reports": sum(bool(each["record"]) for each in every),
        "messages": sum(not each["record"] for each in every),
        "by_class": dict(sorted(Counter(each["label"] for each in every).items())),
        "logs": [path.name for path in sources.logs],
    }
    about = {"version": recipe.version, "encoder": about_encoder, "trained_on": trained_on, "ranker": about_ranker}
    about |= {"left_out": list(sources.left_out), "held_out": held_out_marks(trial, seen, unseen)}
    write_bundle(folder, model, ranker, about)


def _make_encoder(recipe: Recipe, examples: Sequence[Example], taxonomy: Taxonomy, folder: Path) -> dict[str, Any]:
    if recipe.encoder_from:
        manifest = read_manifest(recipe.encoder_from)
        for name in (bundle.ENCODER, bundle.TOKENIZER):
            shutil.copyfile(recipe.encoder_from / name, folder / name)
        return dict(manifest["encoder"])
    from firstfault_training.export import export_encoder
    from firstfault_training.finetune import fine_tune

    tuned = fine_tune(recipe.base_model, examples, taxonomy, recipe.epochs)
    cosine = export_encoder(
        tuned, folder, [each["masked"] for each in examples[:: len(examples) // _EXPORT_PROBES + 1]]
    )
    log.info("exported the encoder; mean cosine to the torch model %.4f", cosine)
    name = Path(recipe.base_model).name if Path(recipe.base_model).is_dir() else recipe.base_model
    return {"base_model": name, "epochs": recipe.epochs, "export_cosine": round(cosine, 4)}


def _make_ranker(
    sources: Sources, model: TextModel, trial: TextModel, unseen: Sequence[Example]
) -> tuple[Ranker, dict[str, Any]]:
    for folder in sources.calibration:
        rows = rows_of(((each.job(), each.truth) for each in labelled_logs(folder)), model, guesses=True)
        save_rows(rows, sources.data / "rows" / f"{folder.resolve().name}.csv.gz")
    real = {path.name.removesuffix(".csv.gz"): load_rows(path) for path in sorted(sources.data.glob("rows/*.csv.gz"))}
    if not real:
        log.info("no rows of real jobs in %s, so the shipped ranker is kept", sources.data / "rows")
        return load_bundle(BUNDLE).ranker, {"from": "the shipped bundle"}
    made_up = [path.parent for path in sources.data.glob("made-up/labels.jsonl")]
    jobs = [*composed_jobs(unseen, trial, _COMPOSED_JOBS)]
    jobs += ((each.job(), each.truth) for folder in (*made_up, *sources.logs) for each in labelled_logs(folder))
    ranker, outcomes = fit_ranker(real, rows_of(jobs, trial, guesses=False))
    right = {name: (sum(each.is_right(ranker.failed) for each in own), len(own)) for name, own in outcomes.items()}
    return ranker, {"composed_jobs": len(jobs), "cross_validated_label": right}

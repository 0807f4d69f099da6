"""The ranker's boosted trees. They see the other messages through the strongest of each kind in each relation."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import torch
from torch import Tensor, nn

from firstfault.cause.candidates import KINDS
from firstfault.cause.features import OWN, RELATIONS
from firstfault.model.lexical import Floats
from firstfault_training._lessons import Lesson

_ROUNDS = 400
_NAMES = (*OWN, *KINDS)
_LARGEST_LOGIT = 30


class Summary(nn.Module):
    """A module, so that it is exported with the trees."""

    def forward(self, own: Tensor, relations: Tensor) -> Tensor:
        # Columns keep their last dimension: each split is then one node of the graph, and not three for each column.
        of = dict(zip(_NAMES, torch.split(own, 1, -1), strict=True))
        to = dict(zip(RELATIONS, torch.split(relations, 1, -1), strict=True))
        apart = to["same_log"] * to["went_on_between"]
        together = to["same_log"] - apart
        among = [
            *(side * to[order] for side in (together, to["same_chain"]) for order in ("earlier", "later")),
            apart * to["later"],
            apart * to["earlier"] * (1 - to["restart_between"]),
            apart * to["earlier"] * to["same_opening"],
            together * to["earlier"] * to["same_rank"],
            to["same_script"] * to["later"],
            1 - to["same_log"],
        ]
        counts = of["alarming"] * (1 - of["in_background"]) * (1 - of["in_prose"])
        fault = of["fault"] + of["generic"] + of["platform"]
        others = [of["finished"], of["exited"], of["notice"], of["taught"], of["fatal_notice"]]
        others += [
            of["exit_by_signal"] - of["exit_by_abort"],
            *(fault * counts * of[each] for each in ("uncaught", "has_traceback")),
        ]
        signs = torch.cat([*others, own[:, 2 - len(KINDS) :] * counts], -1)
        strongest = (torch.cat(among, -1)[:, :, :, None] * signs[:, None, :]).amax(dim=1)
        return torch.cat([own, fault, strongest.flatten(1)], -1)


def summarised(own: Floats, relations: Floats) -> Floats:
    rows: Floats = Summary()(torch.from_numpy(own), torch.from_numpy(relations.astype(np.float32))).numpy()
    return rows


def fit_trees(lessons: Sequence[Lesson]) -> lightgbm.Booster:
    """The loss is the network's: the chance given to a job's right answers together, where "no failure" has logit 0."""
    rows = np.vstack([summarised(each.own, each.relations) for each in lessons])
    sizes = np.array([len(each.own) for each in lessons])
    starts = sizes.cumsum() - sizes
    right = np.concatenate([each.right[:-1] for each in lessons])
    none_is_right = np.array([each.right[-1] for each in lessons])
    weights = np.repeat([each.weight for each in lessons], sizes)

    def objective(logits: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
        given = odds / np.repeat(np.add.reduceat(odds, starts) + 1, sizes)
        wanted = odds * right / np.repeat(np.add.reduceat(odds * right, starts) + none_is_right, sizes)
        return weights * (given - wanted), weights * np.maximum(given * (1 - given), 1e-3)

    settings = {
        **{"learning_rate": 0.15, "num_leaves": 20, "feature_fraction": 0.25, "lambda_l2": 3, "max_bin": 31},
        **{"min_sum_hessian_in_leaf": 0.5, "num_threads": 1, "verbose": -1, "objective": objective},
        "extra_trees": True,  # random thresholds keep the trees from learning the accidents of a few thousand jobs
    }
    return lightgbm.train(settings, lightgbm.Dataset(rows, np.zeros(len(rows))), _ROUNDS)

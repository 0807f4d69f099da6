"""Words a failure: a sentence that names what the message names, advice for its problem, and an action."""

from firstfault.explain.explainer import Explanation, explain
from firstfault.explain.failure import Failure

__all__ = ["Explanation", "Failure", "explain"]

import pytest

from firstfault.diagnosis import Frame
from firstfault.explain import Failure, explainer
from firstfault.normalise.mask import mask


@pytest.fixture(scope="session")
def explain(classifier):
    """Words a message under a label. A frame is written "file:line function | source"."""

    def run(name, text, *frames, confidence=0.99, label=None, before=(), **known):
        rows = [row.partition(" | ") for row in frames]
        places = [(*place.split()[0].rsplit(":", 1), place.split()[1]) for place, _, _ in rows]
        failure = Failure(
            name,
            label or classifier.taxonomy[name],
            confidence,
            text,
            mask(text if text.partition("\n")[0].endswith(":") else text.partition("\n")[0]),
            frames=[Frame(file, int(line), function) for file, line, function in places],
            code=[source for _, _, source in rows],
            before=lambda: before,
            **known,
        )
        return explainer.explain(failure)

    return run

"""What the summary and the advice take from the log."""

import pytest

from logs import job

TOKEN = f"hf_{'aB3' * 11}"


@pytest.mark.parametrize("file", [f"/tmp/{TOKEN}/app/shapes/train.py", f"/app/{TOKEN}.py"])
def test_a_secret_in_a_frames_path_is_masked(classifier, file):
    log = job(
        "Traceback (most recent call last):",
        f'  File "{file}", line 3, in <module>',
        "    import shapes.cube",
        "ModuleNotFoundError: No module named 'shapes'",
    )

    diagnosis = classifier.classify_text(log)

    said = " ".join([diagnosis.summary, *diagnosis.advice])
    assert "[secret]" in said
    assert TOKEN not in said + diagnosis.cause.frame.file


@pytest.mark.parametrize(
    ("label", "message", "known"),
    [
        ("env.missing_dependency", "importlib.metadata.PackageNotFoundError: No package metadata was found for {}", "flash_attn"),
        ("env.version_mismatch", "ImportError: {}>=0.21 is required for a normal functioning of this module, but found 0.1.", "huggingface-hub"),
    ],
)  # fmt: skip
def test_only_a_known_package_is_offered_for_installation(explain, label, message, known):
    assert known in explain(label, message.format(known)).advice[0].partition("pip install ")[2]
    assert all(
        "acme" not in code for code in " ".join(explain(label, message.format("acme-ml")).advice).split("`")[1::2]
    )


def test_a_folder_named_tilde_is_not_created(explain):
    (advice,) = explain("storage.not_found", "RuntimeError: Parent directory ~/runs does not exist.").advice

    assert "expanduser" in advice and "mkdir" not in advice


def test_a_name_outside_ascii_gets_no_shell_quotes(explain):
    message = "AttributeError: 'dict' object has no attribute 'größe'"

    assert '`["größe"]`' in explain("code.exception", message, "/app/train.py:3 main | row.größe").advice[0]


def test_a_name_is_not_read_from_a_line_that_was_cut(explain):
    message = "RuntimeError: The size of tensor a (3) must match the size of tensor b (4) at non-singleton dimension 1"
    frame = f"/app/train.py:3 main | {'y' * 100} = x + hidden_states_of_the_decoder"

    assert "hidden_" not in explain("model.shape_mismatch", message, frame).advice[0]


def test_a_word_in_capitals_is_no_signal(explain):
    assert "with SIGSEGV" in explain("process.native_crash", "SIGLIP worker died of SIGNAL 11").summary

"""No token, key or password gets out, and ordinary text is left alone. Every secret here is made up."""

import base64
import json
import os
import random

import pytest

from firstfault.cli.screen import render
from firstfault.normalise.secrets import mask_secrets
from logs import child_failed, job, oom, steps, traceback

RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3nR6"
HEX = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
BASE64 = "wJa1rXUtnF/K7MDeNG+bPxRf9CYq3ZtLm0aVw8Ks"
PASSWORD = "Tr0ub@dor;3&x"

FORMS = {
    RANDOM: [
        *("hf_{}", "ghp_{}", "github_pat_11A_{}", "glpat-{}", "sk-proj-{}", "sk-ant-api03-{}", "AIza{}", "ya29.c.{}"),
        *("GOCSPX-{}", "xoxb-12-{}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOjF9.{}", "b'401\\nhf_{}'", "next=%2F%3Dhf_{}"),
        *("Authorization: Bearer {}", "{{'Authorization': b'Basic {}'}}", "x-api-key: {}", "hfToken: {}"),
        *("['train.py', '--hf_token', '{}']", "train.py --token {} --lr 3", "Namespace(token='{}', lr=3)"),
        *('{{\\"client_secret\\": \\"{}\\"}}', '{{"name": "MY_TOKEN", "value": "{}"}}', "AZURE_OPENAI_KEY={}"),
        *("  wandb_api_key ............ {}", "api_key   =   {}", "https://hooks.slack.com/services/T0/B0/{}"),
    ],
    RANDOM[:34]: ["abc8Q~{}"],
    HEX: [
        *("WANDB_API_KEY={}", "wandb login --relogin {}", "wandb.login(key='{}')", "https://{}@github.com/a/b"),
        "https://b.example.com/x?X-Amz-Signature={}&b=2",
    ],
    BASE64: [
        *("aws_secret_access_key = {}", '"SessionToken": "{}"', "AKIAIOSFODNN7EXAMPLE,{}", "s3://AKID:{}@bucket/x"),
        *("AccountName=a;AccountKey={}==;EndpointSuffix=b", "https://a.example.net/c?sv=2022&sig={}"),
        '{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{}\\n-----END PRIVATE KEY-----\\n"}}',
    ],
    PASSWORD: [
        *("postgresql://ann:{}@db:5432/runs", "redis://:{}@cache", "host=db password={} dbname=runs", "DB_PASS={}"),
        'assert password == "{}"',
        *("Server=db;Uid=sa;Pwd={};Database=runs", "{{'password': '{}'}}", "--db-password {}", "sshpass -p {} ssh a"),
        *("docker login -u ann -p {}", "curl -s -u ann:{} host", "machine a login ann password {}"),
    ],
}


def outputs(diagnosis):
    nearby = [row.text for row in diagnosis.nearby()]
    return "\n".join([render(diagnosis), json.dumps(diagnosis.to_dict()), diagnosis.masked, *nearby])


def leaked(secret, text):
    return [piece for start in range(len(secret) - 5) if (piece := secret[start : start + 6]) in text]


@pytest.mark.parametrize(("secret", "form"), [(secret, form) for secret, forms in FORMS.items() for form in forms])
def test_a_secret_is_in_no_output(classifier, secret, form):
    text = form.format(secret)
    log = job(
        traceback(f"OSError: {text}", caught=True), steps(), text, traceback(f"ValueError: cannot log in: {text}")
    )

    shown = outputs(classifier.classify_text(log, exit_status=1))

    assert "[secret]" in shown
    assert not leaked(secret, shown)


@pytest.mark.parametrize(
    "text",
    [
        "eos_token='<|endoftext|>', image_token='<image_placeholder_1>', max_tokens=512, token=None",
        '"stop_token": "</s>", "token": 151643, "pad_token": "[PAD]"',
        "time per output token: 12.345678901234ms",
        "This model needs a token: send it in a header. Unexpected token: identifier",
        "commit 9f86d081 at https://example.com:8443/tree/main, by ann@example.com",
        "docker://nvcr.io/pytorch:24.05@sha256:9f86d081",
        "git+https://github.com/a/b.git@v1.2 and ssh://git@github.com/a/b",
        "client = OpenAI(api_key=api_key, token=args.hf_token, password=os.environ['P'])",
        "docker run -e HF_TOKEN=$HF_TOKEN -e PWD=/home/ann",
        "FATAL: password authentication failed for user ann",
        "Missing key: model.layers.10.self_attn.q_proj.weight, sorted(key=lambda x: x)",
        "/cache/hf_transformers_4_40_cache/task-specific-fine-tuning-of-Llama-3",
        "Authorization: required, forward pass: 12 ms, --token-budget 4096",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text


def test_what_follows_a_secret_is_kept():
    assert mask_secrets(f"Pwd=x;Pwd={PASSWORD};Database=runs").endswith(";Pwd=[secret];Database=runs")
    assert mask_secrets(f"postgresql://ann:{PASSWORD}@db/runs") == "postgresql://ann:[secret]@db/runs"


@pytest.mark.parametrize("code", ["\x1b[1;32m", "[1;32m", "\\x1b[0m", "\x08"])
def test_a_colour_code_does_not_hide_a_secret(classifier, code):
    text = f"x[0] hf_{RANDOM[:9]}{code}{RANDOM[9:]} password{code}={code}'{PASSWORD}'"

    shown = outputs(classifier.classify_text(oom().replace("self.block(x)", text) + text))

    assert not leaked(RANDOM, shown) + leaked(PASSWORD, shown)


@pytest.mark.parametrize("cut", [300, 400, 420, 1000, 1200, 3400, 4000])
def test_no_cut_leaves_the_start_of_a_secret(classifier, cut):
    for shift in range(4, 44, 5):
        # The colour codes bring the end of a long line into view.
        padding = "x" * (cut - shift) if cut < 1100 else "\x1b[0m" * ((cut - shift) // 4)
        log = traceback(f"ValueError: cannot log in:\n{padding} hf_{RANDOM} {'y ' * 2500}")

        assert not leaked(RANDOM, outputs(classifier.classify_text(log)))
        assert not leaked(RANDOM, outputs(classifier.classify_text(log.replace("in:\n", "in: "))))


def test_no_cut_leaves_the_end_of_a_secret(classifier):
    log = traceback("ValueError: bad " + "\x1b[0m" * 1200 + f" password={RANDOM} " + "y" * 580)

    assert not leaked(RANDOM, outputs(classifier.classify_text(log)))


@pytest.mark.parametrize("prefix", ["", "[rank0]: ", "2025-09-12 10:31:07 INFO "])
@pytest.mark.parametrize("after", [oom(), "RuntimeError: CUDA error: an illegal memory access was encountered", ""])
def test_a_private_key_of_many_rows_is_masked_to_its_last(classifier, prefix, after):
    body = base64.b64encode(random.Random(0).randbytes(1218)).decode()
    rows = [body[start : start + 64] for start in range(0, len(body), 64)]
    key = [prefix + row for row in ("-----BEGIN PRIVATE KEY-----", *rows, "-----END PRIVATE KEY-----")]

    shown = outputs(classifier.classify_text(job(steps(), *key, after), exit_status=1))

    assert not leaked(body, shown)
    assert after.strip().rpartition("\n")[2] in shown


def test_a_secret_in_a_files_name_or_in_place_of_a_host_is_masked(classifier):
    log = job(oom(rank=3), child_failed(3, host=f"hf_{RANDOM}"))

    diagnosis = classifier.classify_text(log, name=f"runs/lr=3,token={RANDOM}/job.err")

    assert (diagnosis.cause.file, diagnosis.cause.host) == ("runs/lr=3,token=[secret]/job.err", "[secret]")


def test_a_files_name_is_shown_without_control_codes_or_invalid_bytes(classifier, tmp_path):
    (tmp_path / os.fsdecode(b"a\x1b]0;title\x07\x1b[2Jb\n\xff.log")).write_text(oom())

    assert classifier.classify_path(tmp_path).cause.file == f"{tmp_path}/ab \\udcff.log"

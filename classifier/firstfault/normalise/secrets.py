"""Masks tokens, keys and passwords in text that is about to be shown or stored."""

import re

MASK = "[secret]"

# Tokens that their issuer gives a known start.
_STARTS = (
    *(
        "hf_",
        "api_org_",
        "ghp_",
        "gho_",
        "ghu_",
        "ghs_",
        "ghr_",
        "github_pat_",
        "glpat-",
        "sk-",
        "nvapi-",
        "xoxb-",
        "xoxp-",
    ),
    *("xapp-", "AIza", "ya29.", "pypi-", "wandb_v1_", "dapi", "sk_live_", "npm_", "gsk_", "r8_", "dckr_pat_"),
)
_OTHER_STARTS = ("AKIA", "ASIA", "eyJ", "hooks.slack", "-----BEGIN")
_KNOWN_TOKEN = re.compile(
    rf"(?<![A-Za-z])(?:{'|'.join(map(re.escape, _STARTS))})(?=[\w-]{{0,80}}?[A-Z\d]|[a-z]{{30}})"
    r"(?=[\w-]{0,120}?[A-Za-z\d]{12})[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}|eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*|hooks\.slack\.com/services/\S+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
)
_VALUE = r"(?!(?:none|null|true|false|\[secret\]|\*+)(?:\W|$))(?:(?<=')[^'\n]{3,}|(?<=\")[^\"\n]{3,}|[^\s'\",;&)}]{3,})"
# A value that its name gives away: "WANDB_API_KEY=...", "'password': '...'", "--hf-token ...", "https://user:...@".
_NAMED_SECRET = re.compile(
    r"(?P<name>(?:passw(?:or)?d|passphrase|secret(?:[_-]?key)?|(?:api|access|account|private|auth|wandb)[_ -]?key"
    r"|(?<![a-z])(?<!(?:eos|bos|pad|unk|sep|cls)_)(?<!(?:next|mask|last)_)(?<!ted )(?<! a )(?<!the )token"
    r"|(?:access|auth|api|session)token"
    r"|credentials?(?==)|signature(?==)|[?&](?:sig|key)(?==))(?: provided)?\\?['\"]?(?: ?= ?|: ?)\\?['\"]?"
    r"|--(?:[a-z]+[_-]){0,3}(?:password|token|secret|api[_-]?key)(?:['\"],)? ['\"]?(?!-)"
    r"|authorization['\"]?[:=] ?['\"]?(?:(?:bearer|basic|token) )?+|bearer (?=\S{16})|(?:wandb|cli) login (?=\w{30}))"
    rf"{_VALUE}|(?P<user>://[^\s:/@]{{0,100}}:)[^\s/]{{1,200}}(?=@)",
    re.IGNORECASE,
)
_NAMES = re.compile(r"(?:pass\w+|secret|key|token|credentials?|sig|signature|authorization)(?: provided)?[\\'\" :=]")
_OTHER_SIGNS = ("bearer ", "login ", "@")


def mask_secrets(text: str) -> str:
    # Both patterns are slow, and few lines can match either.
    if any(map(text.__contains__, (*_STARTS, *_OTHER_STARTS))):
        text = _KNOWN_TOKEN.sub(MASK, text)
    lower = text.lower()
    if _NAMES.search(lower) or any(map(lower.__contains__, _OTHER_SIGNS)):
        text = _NAMED_SECRET.sub(lambda found: (found["name"] or found["user"]) + MASK, text)
    return text

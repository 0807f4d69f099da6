"""Masks tokens, keys and passwords in text that is about to be shown or stored."""

import re

MASK = "[secret]"

# Tokens that their issuer gives a known start: "hf_...", "ghp_...", "sk-...", "AKIA...", a JWT.
_KNOWN_TOKEN = re.compile(
    r"(?:hf_|api_org_|gh[pousr]_|github_pat_|glpat-|sk-|nvapi-|xox[abeprs]-|xapp-|AIza|ya29\.|pypi-|wandb_v1_|dapi"
    r"|[sr]k_live_|npm_|gsk_|r8_|dckr_pat_)(?=[\w-]{0,80}?[A-Z\d]|[a-z]{30})[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|hooks\.slack\.com/services/\S+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
)
_VALUE = r"(?!(?:none|null|true|false|\[secret\]|\*+)(?:\W|$))(?:(?<=')[^'\n]{3,}|(?<=\")[^\"\n]{3,}|[^\s'\",;&)}]{3,})"
# A value that its name gives away: "WANDB_API_KEY=...", "'password': '...'", "--hf-token ...", "https://user:...@".
_NAMED_SECRET = re.compile(
    r"(?P<name>(?:passw(?:or)?d|passphrase|secret(?:[_-]?key)?|(?:api|access|account|private|auth|wandb)[_ -]?key"
    r"|(?<![a-z])(?<!(?:eos|bos|pad|unk|sep|cls)_)(?<!(?:next|mask|last)_)(?<!ted )(?<! a )(?<!the )token|(?:access|auth|api|session)token"
    r"|credentials?(?==)|signature(?==)|[?&](?:sig|key)(?==))(?: provided)?\\?['\"]?(?: ?= ?|: ?)\\?['\"]?"
    r"|--(?:[a-z]+[_-]){0,3}(?:password|token|secret|api[_-]?key)(?:['\"],)? ['\"]?(?!-)"
    r"|authorization['\"]?[:=] ?['\"]?(?:(?:bearer|basic|token) )?+|bearer (?=\S{16})|(?:wandb|cli) login (?=\w{30}))"
    rf"{_VALUE}|(?P<user>://[^\s:/@]{{0,100}}:)[^\s/]{{1,200}}(?=@)",
    re.IGNORECASE,
)
_NAMES = ("pass", "secret", "key", "token", "cred", "sig", "authorization", "bearer", "login", "@")


def mask_secrets(text: str) -> str:
    text = _KNOWN_TOKEN.sub(_mask_token, text)
    lower = text.lower()
    if not any(name in lower for name in _NAMES):
        return text
    return _NAMED_SECRET.sub(lambda found: (found["name"] or found["user"]) + MASK, text)


def _mask_token(found: re.Match[str]) -> str:
    inside_a_word = found.string[found.start() - 1 : found.start()].isalpha()  # "task-..." holds "sk-"
    return found[0] if inside_a_word and found[0][0].islower() else MASK

"""Masks tokens, keys and passwords in text that is about to be shown or stored."""

import re

MASK = "[secret]"

# Starts that an issuer gives its tokens. Those of the second kind also start names, such as "hf_hub_download".
_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", "dckr_pat_", "wandb_v1_"),
    *("xoxb-", "xoxp-", "xapp-", "AIza", "ya29.", "GOCSPX-", "nvapi-", "sk_live_", "rk_live_", "hvs."),
)
_COMMON_STARTS = ("hf_", "api_org_", "sk-", "pypi-", "dapi", "npm_", "gsk_", "r8_", "xai-")
_TOKEN_SIGNS = (*_STARTS, *_COMMON_STARTS, "AKIA", "ASIA", "eyJ", "Q~", "hooks.slack", "/webhooks/", "-----BEGIN")
_KNOWN_TOKEN = re.compile(
    r"(?:(?<![A-Za-z])|(?<=\\[nt])|(?<=%\w\w))(?=\S{20})"  # a word's start, also after "\n" or "%3D"
    rf"(?:(?:{'|'.join(map(re.escape, _STARTS))})(?=[\w.-]{{0,40}}?[A-Z\d])[\w.-]{{16,}}(?<!\.)"
    rf"|(?:{'|'.join(_COMMON_STARTS)})(?=[\w-]{{0,80}}?[A-Z\d]|[a-z]{{30}})(?=[\w-]{{0,120}}?[A-Za-z\d]{{20}})[\w-]+"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}(?:[:, ][A-Za-z\d+/]{40}(?![\w+/]))?"  # AWS: a key's id, and the key after it
    r"|eyJ[\w-]{8,2000}+\.[\w-]{8,}(?:\.[\w-]*)*"  # a JWT
    r"|[\w~.-]{3}\dQ~[\w~.-]{31,34}"  # an Azure client secret
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/\S+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]*-----|\Z)"
)
_KEY_ROW = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?!/[a-z]{3,}/)[A-Za-z\d+/]{60,76}={0,2}")  # of a private key

# After these names any value is a secret.
_SURE_NAME = (
    r"pass(?:w(?:or)?d|phrase)|(?<=(?:db|tp|ql|is)_)pass|(?<=[;_])pwd|secret(?:[_-]?key)?"
    r"|(?:api|access|account|private|auth|wandb|subscription)[_ -]?key"
    r"|(?:access|auth|api|session|refresh|hf|hub|bot|sas)[_-]?token"
)
# These also name a tokenizer's tokens and a dict's keys, so their value must look random.
_LIKELY_NAME = r"token|credentials?|signature|auth|(?<=[?&(])(?:sig|key)|(?-i:(?<=[A-Z]_)(?:KEY|PAT|PASS))"
_QUOTE = r"(?:\\{0,3}['\"])?"
# "=", "': '", Megatron's " ...... ", Kubernetes's '", "value": "'
_SEPARATOR = rf"{_QUOTE}(?:[ \t]{{0,60}}(?:=>?|:)| \.{{3,80}}|,? {{0,20}}{_QUOTE}value{_QUOTE}:)[ \t]{{0,60}}"
_OPENING = rf"(?:b(?=['\"]))?+{_QUOTE}+"
# What stands in for a value in code and in settings: "None", "$HF_TOKEN", "args.api_key", "<your key>".
_NO_VALUE = (
    r"(?:none|null|true|false|str|\*+|(?-i:\$\{?[A-Z_]+)|api_key|(?:hf|auth|access)_token)(?![^\s'\"\\,;)}\]])"
    r"|(?:self|args|config|cfg|os)\.[a-z_]|[a-z_.]+\((?:\)|[a-z_]+[.,)]|['\"])|\[secret\]|<[\w -]+>|\{\w+\}"
)
_VALUE = (
    rf"(?!{_NO_VALUE})(?:(?<=')[^'\n]{{3,}}(?<!\\)|(?<=\")[^\"\n]{{3,}}(?<!\\)"
    r"|(?:(?![,;&][\w-]{2,30}=)[^\s'\"]){3,}(?<![,;)}\\]))"
)
# Twelve characters or more, with a digit unless there are many; not a number, a size or a path.
_RANDOM = r"(?=[\w+/.~%:-]{12})(?=[a-z_+/.~%-]{0,32}+(?:\d|(?<=[\w+/]{32})))(?![\d.]+[a-z]{0,3}\b|(?-i:/[a-z]+/))"
_NAMED_SECRET = re.compile(
    rf"(?P<name>(?:{_SURE_NAME})(?: provided)?{_SEPARATOR}{_OPENING}"  # "WANDB_API_KEY=...", "'password': '...'"
    rf"|(?:{_LIKELY_NAME}){_SEPARATOR}{_OPENING}{_RANDOM}"
    rf"|--(?:[a-z]+[_-]){{0,3}}(?:(?:{_SURE_NAME})(?:['\"],)? {_OPENING}(?!-)|token(?:['\"],)? {_OPENING}{_RANDOM})"
    rf"|authorization{_SEPARATOR}{_OPENING}(?:(?:bearer|basic|token) |{_RANDOM})|bearer {_RANDOM}"
    r"|(?:wandb|cli) login (?:--\S{1,80} ){0,3}(?=[\w-]{30})"
    r"|(?:sshpass|docker login(?: \S{1,80}){0,4}?) -p |login \S{1,80} password "  # the last is a .netrc
    rf"|curl (?:\S{{1,200}} ){{0,8}}?(?:-u|--user) {_QUOTE}[^\s:]{{1,80}}:){_VALUE}"
    # "https://user:password@host" and "https://token@host", but not "docker://image:tag@sha256:..."
    r"|(?P<user>://)(?=[\w-]{32,200}[:@])[^\s/]{32,400}(?=@)"
    r"|(?P<login>://[^\s:/]{0,100}:)(?!\d+/)[^\s'\"]{1,200}?(?=@(?!sha256:)[^\s@/,]*(?:[\s/,]|$))",
    re.IGNORECASE,
)
_NAME_ENDS = {
    word: re.compile(rf"{word}(?:w(?:or)?d|phrase|(?<=l)s|nature|orization)?(?: provided)?{_SEPARATOR}")
    for word in ("pass", "pwd", "_pat", "secret", "key", "token", "credential", "sig", "auth")
}
_FLAG = re.compile(r"--[\w-]{0,60}?(?:pass\w{0,6}|pwd|secret|key|token)['\" ]")
_COMMANDS = ("bearer ", "login ", "curl ", "sshpass ")
_FOLDER_BREAK = re.compile(r"(?<![:/])/")


def mask_secrets(text: str) -> str:
    """Takes text without colour codes, and before it is cut to length: half a secret is not recognised."""
    if 60 <= len(text) <= 78 and _KEY_ROW.fullmatch(text):
        return MASK
    # Both patterns are slow, and few lines can match either.
    if any(map(text.__contains__, _TOKEN_SIGNS)):
        text = _KNOWN_TOKEN.sub(MASK, text)
    if _may_name_a_secret(text.lower()):
        text = _NAMED_SECRET.sub(lambda found: (found["name"] or found["user"] or found["login"]) + MASK, text)
    return text


def _may_name_a_secret(lower: str) -> bool:
    words = list(filter(lower.__contains__, _NAME_ENDS))
    if words and (_FLAG.search(lower) or any(_NAME_ENDS[word].search(lower) for word in words)):
        return True
    return any(map(lower.__contains__, _COMMANDS)) or ("@" in lower and "://" in lower)


def mask_path(path: str) -> str:
    """Each part is masked alone, or a secret would take the rest of the path with it."""
    return path if mask_secrets(path) == path else "/".join(map(mask_secrets, _FOLDER_BREAK.split(path)))

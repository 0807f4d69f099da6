"""Masks the secrets that their start, or the name or command before them, gives away, however short they are."""

import re

from firstfault.read.scanner import Signs

MASK = "[secret]"

# Starts that an issuer gives its tokens. Those of the second kind also start names, such as "hf_hub_download".
_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", "dckr_pat_", "wandb_v1_"),
    *("xoxb-", "xoxp-", "xapp-", "AIza", "ya29.", "GOCSPX-", "nvapi-", "sk_live_", "rk_live_", "hvs."),
)
_COMMON_STARTS = ("hf_", "api_org_", "sk-", "pypi-", "dapi", "npm_", "gsk_", "r8_", "xai-")
_TOKEN_SIGNS = (*_STARTS, *_COMMON_STARTS, "AKIA", "ASIA", "eyJ", "Q~", "hooks.slack", "/webhooks/", "-----BEGIN")
_KNOWN_TOKEN = (
    r"(?:(?<![A-Za-z])|(?<=\\[nt])|(?<=%\w\w))(?=\S{20})"  # a word's start, also after "\n" or "%3D"
    rf"(?:(?:{'|'.join(map(re.escape, _STARTS))})(?=[\w.-]{{0,40}}?[A-Z\d])[\w.-]{{16,}}(?<!\.)"
    rf"|(?:{'|'.join(_COMMON_STARTS)})(?=[\w-]{{0,80}}?[A-Z\d]|[a-z]{{30}})(?=[\w-]{{0,120}}?[A-Za-z\d]{{20}})[\w-]+"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}(?:[:, ][A-Za-z\d+/]{40}(?![\w+/]))?"  # AWS: a key's id, and the key after it
    r"|eyJ[\w-]{8,2000}+\.[\w-]{8,}(?:\.[\w-]*)*"  # a JWT
    r"|[\w~.-]{3}\dQ~[\w~.-]{31,34}"  # an Azure client secret
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/\S+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]{0,20}PRIVATE KEY[A-Z ]*-----|\Z)"
)
_LONG_WORD = re.compile(r"(?<!\S)\S{20}")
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
_SEPARATOR = (
    r"(?:: (?:str|Optional\[str\]|str \| None) ="  # 'password: str = "'
    rf"|{_QUOTE}(?:\]?[ \t]{{0,60}}(?:[=!]=(?= ?['\"])|=>?|:)"  # "=", "': '", '"] = "', ' == "'
    r"| \.{3,80}"  # Megatron's " ...... "
    rf"|,? {{0,20}}{_QUOTE}value{_QUOTE}:)"  # Kubernetes's '", "value": "'
    r"| {1,60}[│|](?= {1,60}[^\s│|]+ {1,200}[│|]$)"  # "│ password │ hunter2 │"
    r"|>(?=[^\s<]+</))[ \t]{0,60}"  # "<password>hunter2</password>"
)
_OPENING = rf"(?:[\[b](?=['\"]))?+{_QUOTE}+"
_GAP = r"(?:\\?['\"], ?\\?['\"]| )"  # between two arguments, in a shell or in "['docker', 'login']"
_ARGUMENTS = rf"(?:{_GAP}[^\s'\"]{{1,200}}){{0,12}}?{_GAP}"
# Where a short flag, or none, stands before a password.
_COMMAND = "|".join(
    (
        rf"(?:sshpass{_GAP}|(?:\blogin|\bmongo(?:sh|dump|restore)?){_ARGUMENTS})-p(?:{_GAP}|=)",
        rf"\b(?:mysql(?:dump|admin)?|mariadb){_ARGUMENTS}(?-i:-p)",  # "mysql -u ann -phunter2"
        rf"redis-cli{_ARGUMENTS}-a{_GAP}",
        rf"(?:ipmitool|sqlcmd|zip){_ARGUMENTS}(?-i:-P){_GAP}",
        rf"curl{_ARGUMENTS}(?:-u|--user){_GAP}{_QUOTE}[^\s:]{{1,80}}:",  # "curl -u ann:hunter2"
        rf"\bset{_GAP}[\w.-]{{0,60}}?(?:{_SURE_NAME}){_GAP}",  # "conda config set password hunter2"
        r"(?:wandb|cli) login (?:--\S{1,80} ){0,3}(?=[\w-]{30})",
        rf"firstfault{_ARGUMENTS}--notify(?:{_GAP}|=)|firstfault_notify{_SEPARATOR}",  # an Apprise URL
        r"login \S{1,80} password ",  # .netrc
        r"(?:auth ?= ?|Auth|\.login)\(['\"][^'\"]{1,80}['\"], ?(?=['\"])",  # "auth=('ann', 'hunter2')"
        rf"env(?:iron\.\w+)?\(['\"]\w{{0,60}}?(?:{_SURE_NAME})['\"], ?(?=['\"])",  # "getenv('DB_PASS', 'hunter2')"
    )
)
# What stands in for a value in code and in settings: "None", "$HF_TOKEN", "args.api_key", "<your key>".
_NO_VALUE = (
    r"(?:none|null|true|false|str|\*+|(?-i:\$\{?[A-Z_]+)|api_key|(?:hf|auth|access)_token)(?![^\s'\"\\,;)}\]])"
    r"|(?:self|args|config|cfg|os)\.[a-z_]|[a-z_.]+\((?:\)|[a-z_]+[.,)]|['\"])|\[secret\]|<[\w -]+>|\{\w+\}"
)
_VALUE = (
    rf"(?!{_NO_VALUE})(?:(?<=')[^'\n]{{3,}}(?<!\\)|(?<=\")[^\"\n]{{3,}}(?<!\\)"
    r"|(?:(?![,;&][\w-]{2,30}=|</)[^\s'\"]){3,}(?<![,;)}\\]))"
)
# Twelve characters or more, with a digit unless there are many; not a number, a size or a path.
_RANDOM = r"(?=[\w+/.~%:-]{12})(?=[a-z_+/.~%-]{0,32}+(?:\d|(?<=[\w+/]{32})))(?![\d.]+[a-z]{0,3}\b|(?-i:/[a-z]+/))"
_NAMED_SECRET = (
    rf"(?im)(?P<name>(?:{_SURE_NAME})(?: provided)?{_SEPARATOR}{_OPENING}"  # "WANDB_API_KEY=...", "'password': '...'"
    rf"|(?:{_LIKELY_NAME}){_SEPARATOR}{_OPENING}{_RANDOM}"
    rf"|--(?:[a-z]+[_.-]){{0,3}}(?:(?:{_SURE_NAME}|pass|pwd){_GAP}{_OPENING}(?!-)|token{_GAP}{_OPENING}{_RANDOM})"
    rf"|authorization{_SEPARATOR}{_OPENING}(?:(?:bearer|basic|token) |{_RANDOM})|bearer {_RANDOM}"
    rf"|cookie{_SEPARATOR}{_OPENING}[\w.-]{{1,60}}=|(?:{_COMMAND}){_OPENING}){_VALUE}"
    # "https://user:password@host" and "https://token@host", but not "docker://image:tag@sha256:..."
    r"|(?P<user>://)(?=[\w-]{32,200}[:@])[^\s/]{32,400}(?=@)"
    r"|(?P<login>://[^\s:/]{0,100}:)(?!\d+/)[^\s'\"]{1,200}?(?=@(?!sha256:)[^\s@/,]*(?:[\s/,]|$))"
)
_NAME_PARTS = ("pass", "pwd", "_pat", "secret", "key", "token", "credential", "sig", "auth", "cookie")
# "password=", "--api-key ", "config set ", "getenv("
_NAME_IN_USE = (
    rf"(?m)(?:{'|'.join(_NAME_PARTS)})(?:w(?:or)?d|phrase|(?<=l)s|nature|orization)?(?: provided)?{_SEPARATOR}"
    r"|--[\w.-]{0,60}?(?:pass\w{0,6}|pwd|secret|key|token)['\" \\]|set(?<!\wset)['\" ]|env[\w.]*\("
)

# One of these is in the lower case of any text with a credential.
_OF_TOKENS = {sign.lower().encode() for sign in _TOKEN_SIGNS}
_OF_NAMES = {sign.encode() for sign in _NAME_PARTS}
_OF_COMMANDS = {b"bearer ", b"login", b"curl", b" -p", b"'-p", b'"-p', b"redis-cli", b"auth(", b"notify"}
_OF_URLS = b"://"
_SIGNS = Signs(*_OF_TOKENS, *_OF_NAMES, *_OF_COMMANDS, _OF_URLS)


def mask_credentials(text: str) -> str:
    if 60 <= len(text) <= 78 and _KEY_ROW.fullmatch(text):
        return MASK
    # Both patterns are slow to compile and to run, and few lines can match either.
    if not (signs := _signs_in(text)):
        return text
    if _may_hold_a_token(text, signs):
        signs = _signs_in(text := re.sub(_KNOWN_TOKEN, MASK, text))
    if _may_name_a_secret(text, signs):
        text = re.sub(_NAMED_SECRET, lambda found: (found["name"] or found["user"] or found["login"]) + MASK, text)
    return text


def may_hold_credentials(text: str) -> bool:
    return bool(signs := _signs_in(text)) and (_may_hold_a_token(text, signs) or _may_name_a_secret(text, signs))


def _signs_in(text: str) -> set[bytes]:
    return _SIGNS.found_in(text.lower().encode(errors="replace"))


def _may_hold_a_token(text: str, signs: set[bytes]) -> bool:
    return bool(signs & _OF_TOKENS and ("-----BEGIN" in text or _LONG_WORD.search(text)))


def _may_name_a_secret(text: str, signs: set[bytes]) -> bool:
    if signs & _OF_COMMANDS or (_OF_URLS in signs and "@" in text):
        return True
    return bool(signs & _OF_NAMES and re.search(_NAME_IN_USE, text.lower()))


def names_a_secret(name: str) -> bool:
    return bool(re.search(rf"(?:{_SURE_NAME}|^pwd?)$", name, re.IGNORECASE))

"""Hide text that looks like a credential.

Time is linear in the text: in every pattern, a repeat that can be followed by a failure is bounded, or cannot run
past the next place where the pattern could start.
"""

import re

MASK = "[masked]"

_PRIVATE_KEY = r"""
    (?P<secret>-----BEGIN[A-Z0-9 ]{0,20}PRIVATE\ KEY(?:\ BLOCK)?-----
        (?: (?:(?!-----)[\s\S]){0,20000}-----END[A-Z0-9 ]{0,40}-----
          | (?:(?:\s|\\[nr]){0,20}[A-Za-z0-9+/=]{16,})+     # cut off before its last line
        )
    )
"""

_PROVIDER_KEY = r"""
    (?=[sgrhnxpAye])                                        # only for speed: the first letters below
    (?:(?<![A-Za-z0-9])|(?<=\\[nrt]))                       # in raw JSON a line starts after the letter of `\n`
    (?P<secret>
        sk-(?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,}              # OpenAI, Anthropic, and the many that copy them
      | [sr]k_(?:live|test)_\w{16,}                         # Stripe
      | (?:gh[pousr]|gsk|hf|npm|r8)_[A-Za-z0-9]{30,}        # GitHub, Groq, Hugging Face, npm, Replicate
      | (?:github_pat_|glpat-|pypi-AgE|ya29\.)[\w-]{20,}    # GitHub, GitLab, PyPI, Google OAuth
      | (?:xai|pplx)-[A-Za-z0-9]{30,}                       # xAI, Perplexity
      | xox[abeprs]-[\w-]{10,}                              # Slack
      | AIza[\w-]{30,}                                      # Google
      | A[KS]IA[A-Z0-9]{16}\b                               # AWS
      | (?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*            # a JSON web token
    )
"""

_URL_PASSWORD = r"""://[^\s/:"]{0,200}:(?P<secret>[^\s/?"]{1,200})@"""

_AUTHORIZATION = r"""(?i)
    (?=[ab])
    (?: authorization[\\"':= ]{1,8}(?:basic|bearer|token)\ | bearer\ (?=[a-z._-]{0,40}\d) )
    (?P<secret>[\w.~+/=-]{8,})
"""

_PASSWORD = r"pass(?:word|wd|phrase) | (?<=[;_])p(?:wd|ass)"  # a bare PWD is the working folder
_KEY = r"secret | token | (?:api|access|account|private|secret)[_ -]?key"
_QUOTED = r"""(?<=")[^"\n]{1,500}(?=") | (?<=')[^'\n]{1,500}(?=')"""
_BARE = r"""[^\s"'`]"""

_ASSIGNMENT = rf"""(?i)
    (?=[pats])
    (?: (?P<password>{_PASSWORD}) | {_KEY} )
    [\\"'*]{{0,3}} [ \t]{{0,8}} (?:=>|:=|=(?!=)|:) (?:\*\*)? [ \t]{{0,8}} \\?["'`]?
    (?P<secret>
        {_QUOTED}
        # "The secret: patience" is prose. A password can be any word, but a key is long and has a digit or an `=`.
      | (?(password) {_BARE}+ | (?:(?<==)|(?={_BARE}{{0,40}}\d)) {_BARE}{{8,}} )
    )
"""

_SPOKEN = rf"""(?i)
    (?=[-pa])
    (?: --(?:password|token|api-key)\ (?!-) | (?:password|api\ key)\ is:?\ ["'`]?(?={_BARE}{{0,40}}\d) )
    (?P<secret>{_BARE}{{4,}})
"""

_PATTERNS = [
    re.compile(pattern, re.VERBOSE | re.ASCII)
    for pattern in (_PRIVATE_KEY, _PROVIDER_KEY, _URL_PASSWORD, _AUTHORIZATION, _ASSIGNMENT, _SPOKEN)
]


def mask(text: str) -> str:
    """Return `text` with keys, tokens and passwords replaced by `[masked]`.

    Mask before shortening a text: half a key no longer looks like one.
    """
    for pattern in _PATTERNS:
        text = pattern.sub(_hide, text)
    return text


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]

"""Escape text for LaTeX, so that it compiles under pdfTeX, XeTeX and LuaTeX without a package."""

# The tables list Greek letters and symbols that resemble ASCII characters.
# ruff: noqa: RUF001

import re
import unicodedata

from causaldir.core.messages import format_display_text

CHARACTER_MACRO = r"\causaldirchar"
# It prints its character if the engine reads Unicode or the document declares the character, and
# otherwise its code point, where pdfTeX would stop with an error.
CHARACTER_MACRO_DEFINITION = (
    rf"\providecommand{{{CHARACTER_MACRO}}}[2]{{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\allowbreak\fi\fi}"
)
_MAX_WORD_LENGTH = 40  # a longer word may not fit on a line


def _parse_commands(table: str, template: str) -> dict[str, str]:
    """Parse `table`, whose words are a character and its command, and fill in `template`."""
    return {word[0]: template % word[1:] for word in table.split()}


_MATH_COMMANDS = """αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta
    ιiota κkappa λlambda μmu µmu νnu ξxi πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi
    ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ≤leq
    ⩽leq ≥geq ⩾geq ≠neq ≈approx ≃simeq ≅cong ≡equiv ∼sim ∝propto ≪ll ≫gg ±pm ∓mp ×times ÷div ·cdot
    ⋅cdot ∙bullet ∘circ ∗ast ∞infty √surd ∂partial ∇nabla ∑Sigma ∏Pi ∫int ∈in ∉notin ∩cap ∪cup
    ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∅emptyset ∀forall ∃exists ∧wedge ∨vee ⊥perp ∥parallel
    ∠angle ⊕oplus ⊗otimes ←leftarrow →rightarrow ↑uparrow ↓downarrow ↔leftrightarrow ⇐Leftarrow
    ⇒Rightarrow ⇔Leftrightarrow ℓell ℏhbar"""
# These are missing from OT1, the default font encoding.
_T1_COMMANDS = """ðdh ÐDH đdj ĐDJ þth ÞTH ŋng ŊNG «guillemotleft »guillemotright ‹guilsinglleft
    ›guilsinglright „quotedblbase ‚quotesinglbase"""
_ESCAPES = {
    " -> ": r" $\rightarrow$ ",
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\symbol{34}}",
    "`": r"\`{}",
    "--": "-{}-{}",
    **{character: "\\" + character for character in "#$%&_{}"},
    # A preceding line break would parse these characters as its arguments.
    **{character: "{" + character + "}" for character in "[]*"},
    "\N{NO-BREAK SPACE}": "~",
    "\N{MINUS SIGN}": "$-$",
    "\N{PRIME}": "$'$",
    "\N{FRACTION SLASH}": "/",
    "\N{DIVISION SLASH}": "/",
    "\N{DEGREE SIGN}": r"$^\circ$",
    **_parse_commands(_MATH_COMMANDS, r"$\%s$"),
    **_parse_commands(_T1_COMMANDS, r"\UseTextSymbol{T1}{\%s}"),
    **_parse_commands("ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi", r"\%s{}"),
    # TeX has no commands for the Greek letters that look like Latin ones.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
}
# The text command and the math command of each accent above a letter. Only the latter can stack.
_UPPER_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": (r"\`", r"\grave"),
    "\N{COMBINING ACUTE ACCENT}": (r"\'", r"\acute"),
    "\N{COMBINING CIRCUMFLEX ACCENT}": (r"\^", r"\hat"),
    "\N{COMBINING TILDE}": (r"\~", r"\tilde"),
    "\N{COMBINING MACRON}": (r"\=", r"\bar"),
    "\N{COMBINING BREVE}": (r"\u", r"\breve"),
    "\N{COMBINING DOT ABOVE}": (r"\.", r"\dot"),
    "\N{COMBINING DIAERESIS}": (r"\"", r"\ddot"),
    "\N{COMBINING RING ABOVE}": (r"\r", r"\mathring"),
    "\N{COMBINING DOUBLE ACUTE ACCENT}": (r"\H", r"\ddot"),
    "\N{COMBINING CARON}": (r"\v", r"\check"),
}
_LOWER_ACCENTS = {
    "\N{COMBINING DOT BELOW}": r"\d",
    "\N{COMBINING COMMA BELOW}": r"\textcommabelow",
    "\N{COMBINING CEDILLA}": r"\c",
    "\N{COMBINING OGONEK}": r"\UseTextAccent{T1}{\k}",
    "\N{COMBINING MACRON BELOW}": r"\b",
}
_ACCENTS = "".join([*_UPPER_ACCENTS, *_LOWER_ACCENTS])
_SCRIPT_COMMANDS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_TOKEN = re.compile(rf" -> |--|.[{_ACCENTS}]*")


def escape_latex(text: str, max_word_length: int = _MAX_WORD_LENGTH) -> str:
    """Escape `text`, and allow line breaks within words of over `max_word_length` characters."""
    composed = unicodedata.normalize("NFC", format_display_text(text))
    # NUL, which `format_display_text` never returns, marks each permitted line break.
    marked = re.sub(
        rf"[^ ]{{{max_word_length + 1},}}",
        lambda word: "\0".join(_TOKEN.findall(word[0])),
        composed,
    )
    return "".join(map(_escape_token, _TOKEN.findall(marked))).replace("\0", r"\allowbreak{}")


def _escape_token(token: str) -> str:
    """Escape a key of `_ESCAPES`, or one character with the combining accents that follow it."""
    if token in _ESCAPES or token.isascii():
        return _ESCAPES.get(token, token)
    base, *accents = list(unicodedata.normalize("NFD", token))
    is_accented = accents and set(accents) <= set(_ACCENTS)
    if is_accented and (base.isascii() or base in _ESCAPES):
        return _add_accents(base, accents)
    if len(token) > 1:
        return "".join(map(_escape_token, token))
    if (equivalent := unicodedata.normalize("NFKC", token)) != token:
        tag = unicodedata.decomposition(token).split()[0]
        return f"{_SCRIPT_COMMANDS.get(tag, '')}{{{''.join(map(_escape_token, equivalent))}}}"
    return f"{CHARACTER_MACRO}{{{token}}}{{{ord(token):04X}}}"


def _add_accents(base: str, accents: list[str]) -> str:
    """Escape the character `base`, and put the combining `accents` above and below it."""
    escaped = _escape_token(base)
    for accent in filter(_UPPER_ACCENTS.__contains__, accents):
        text_command, math_command = _UPPER_ACCENTS[accent]
        if escaped.isalpha():
            letter = rf"\{escaped}" if escaped in "ij" else escaped  # without its dot
            escaped = f"{text_command}{{{letter}}}"
        else:
            escaped = rf"${math_command}{{\mbox{{{escaped}}}}}$"
    for accent in filter(_LOWER_ACCENTS.__contains__, accents):
        operand = escaped if escaped.isalpha() else rf"\mbox{{{escaped}}}"
        escaped = f"{_LOWER_ACCENTS[accent]}{{{operand}}}"
    return escaped

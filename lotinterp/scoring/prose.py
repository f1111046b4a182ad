"""Text without its maths and code, to which a detector gives confident wrong languages."""

import regex

_LONGEST_FORMULA = 4000
_DEEPEST_BRACES = 12

# Without a bound, each command in a run of unclosed braces would search to the end of the line.
_BRACES = r"\{(?:[^{}\n]++|" * (_DEEPEST_BRACES - 1) + r"\{[^{}\n]*+\}" + r")*+\}" * (_DEEPEST_BRACES - 1)


def _up_to(closing: str) -> str:
    """Display maths never holds a blank line, so one delimiter that is not closed swallows nothing."""
    # The look ahead is only a quick way to fail.
    return rf"(?=.{{0,{_LONGEST_FORMULA}}}?{closing})(?:(?!\n[ \t]*\n).){{0,{_LONGEST_FORMULA}}}?{closing}"


_NOT_PROSE = regex.compile(
    "|".join(
        [
            r"^[ \t]*```[^`\n]*\n.*?^[ \t]*```",
            r"`[^`\n]+`",
            r"\$\$" + _up_to(r"\$\$"),
            r"\\\[" + _up_to(r"\\\]"),
            r"\\begin\{(?P<name>[a-z]+\*?)\}" + _up_to(r"\\end\{(?P=name)\}"),
            rf"\\\([^\n]{{0,{_LONGEST_FORMULA}}}?\\\)",
            # Prices are no formula: "$5 and $6" runs from a number into words, and "5$ and 6$" opens after a digit.
            rf"(?<![\d\\])\$(?=[^$\n]{{0,{_LONGEST_FORMULA}}}+\$)"
            r"(?!\d[^$\n\\]* \p{L}{2})(?:[^\s$](?:[^$\n]*[^\s$])?| [^$\n=\\^_]*+[=\\^_][^$\n]* )\$(?!\d)",
            rf"\\[A-Za-z]+(?:{_BRACES})*",
        ]
    ),
    regex.DOTALL | regex.MULTILINE,
)
# Variables are single letters, and words are longer.
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]|\p{Lo}")
_GREEK, _GREEK_WORD = regex.compile(r"\p{Greek}"), regex.compile(r"\p{Greek}{3}")


def prose_lines(text: str) -> list[str]:
    """The lines that still hold a word once code and LaTeX are taken out."""
    text = _NOT_PROSE.sub(_gap, text)
    # Where no word is Greek, π and Δ are symbols.
    lines = (line if _GREEK_WORD.search(line) else _GREEK.sub(" ", line) for line in text.split("\n"))
    return [line for line in lines if _WORD.search(line)]


def _gap(match: regex.Match[str]) -> str:
    return "\n" if "\n" in match.group() else " "

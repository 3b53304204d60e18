"""Repairs that need the whole document: mojibake, HTML, and a bar (|) that was typed for the danda (।).

Mojibake is UTF-8 text that some program read in another encoding, such as "à¤–à¥‡à¤²" for "खेल".

Version 1 of the text rules and the keys of labels depend on these results, so they must not change. A new rule
belongs in a new version: see `rules/`.
"""

import html
import re
from html.entities import html5

# Every document that `repair` would change matches this pattern. Its three parts find a tag or a bar, an entity, and
# mojibake. Mojibake shows as a Latin-1 letter, or what the spelling rules turn into one, before a non-ASCII character.
MAY_NEED_REPAIR = "[<|]|&[^\t-\r 0-9\u0900-\u0dff]|[À-ôẞ\u212b\u0300-\u036f]'?[^\t-\r -~]"

# These are UTF-8's continuation bytes, as they look when they are read as Windows-1252.
_CONTINUATION = "[\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™\ufffd]"
# A first byte from à to ô has at least two continuation bytes, and the others have one. The pattern starts with a
# single class, because `re` can search for that quickly.
_MOJIBAKE = re.compile(f"[Â-ô](?:(?<=[à-ô]){_CONTINUATION}|(?<![à-ô])){_CONTINUATION}")
_ENTITY = re.compile(r"&(?:amp;(?=amp;))*(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});|&nbsp")
# This matches a comment, a script or a style. The search gives up where the next one opens, so that a page full of
# unclosed ones is still quick to clean.
_HIDDEN_ELEMENT = re.compile(
    r"<!--[^<-]*+(?:(?!<!--|-->)[<-][^<-]*+)*+-->|<(script|style)\b[^<>]*+>[^<]*+(?:(?!</?\1)<[^<]*+)*+</\1\s*>", re.I
)
_TAG_BODY = r"""[^<>=]*+(?:=(?:"[^<"]*+"|'[^<']*+')?[^<>=]*+)*+"""  # A quoted value may hold a >.
_TAG = re.compile(rf"</?([a-z][a-z0-9:-]*+)(\s{_TAG_BODY}|/)?>|<[!?](?:doctype|xml)[^<>]*+>|<!\[CDATA\[", re.I)
_ATTRIBUTE = re.compile(r"""[a-z]=["'\w#/]|[a-z]\s=\s?["']""", re.I)
_BAR_FOR_DANDA = re.compile(r"\|(?:(?<=[\u0900-\u0965]\|)|(?<=[\u0900-\u0965] \|))[ |]*")

_INLINE_TAG = re.compile("a|abbr|b|big|cite|code|em|font|i|mark|s|small|span|strong|sub|sup|u|wbr")
_BLOCK_TAG = re.compile(
    "article|aside|audio|blockquote|body|br|button|caption|center|d[dlt]|div|embed|figcaption|figure|footer|form"
    "|h[1-6r]|head|header|html|iframe|img|input|label|li|link|main|meta|nav|noscript|o:p|[ou]l|p|pre|script"
    "|section|style|svg|table|tbody|t[dhr]|tfoot|thead|time|title|video"
)


def repair(text: str) -> str:
    """Repair the text once. Escaped markup, such as "&lt;p&gt;", needs a second call."""
    if not text.isascii() and _MOJIBAKE.search(text):
        from ftfy import fix_encoding  # It is slow to import, and rarely needed.

        text = fix_encoding(text)
    # Looking for one character is much quicker than running a pattern.
    if "<" in text:
        text = _TAG.sub(_replace_tag, _HIDDEN_ELEMENT.sub(" ", text))
    if "&" in text:
        text = _ENTITY.sub(_replace_entity, text)
    if "|" in text:
        text = _BAR_FOR_DANDA.sub(lambda match: match[0].replace("|", "।"), text)
    return text


def _replace_entity(match: re.Match[str]) -> str:
    name = match[1] or "nbsp"
    return html.unescape(f"&{name};") if name[0] == "#" else html5.get(f"{name};", match[0])


def _replace_tag(match: re.Match[str]) -> str:
    """Remove a tag that has real attributes or a known name. "a<b and c>d" and "List<String>" are text, and stay."""
    if match[1] is None:
        return " "
    name, rest = match[1].lower(), (match[2] or "").strip("/ \t\r\n")
    is_tag = _ATTRIBUTE.search(rest) if rest else _INLINE_TAG.fullmatch(name) or _BLOCK_TAG.fullmatch(name)
    if not is_tag:
        return match[0]
    return "" if _INLINE_TAG.fullmatch(name) else " "  # "<b>नेपाल</b>को" is one word.

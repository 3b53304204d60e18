"""Repairs that need a whole document: mojibake, HTML, and a bar typed for the danda."""

import html
import re
from html.entities import html5

# An RE2 pattern that every document in need of `repair` matches. Mojibake shows as a Latin-1
# letter beside another character outside ASCII, or as what the spelling rules will turn into that.
SUSPECT = "[<|]|&[^\t-\r 0-9\u0900-\u0dff]|[À-ôẞ\u212b\u0300-\u036f]'?[^\t-\r -~]"

_TRAIL = "[\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™\ufffd]"  # UTF-8 continuation bytes, read as Windows-1252
# One class comes first, since `re` then skips ahead to it. From à on, a lead byte has two more at least.
_MOJIBAKE = re.compile(f"[Â-ô](?:(?<=[à-ô]){_TRAIL}|(?<![à-ô])){_TRAIL}")
_ENTITY = re.compile(r"&(?:amp;(?=amp;))*(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});|&nbsp")
# Each body stops at the next opener too, so that a page full of unclosed ones takes linear time.
_HIDDEN = re.compile(
    r"<!--[^<-]*+(?:(?!<!--|-->)[<-][^<-]*+)*+-->|<(script|style)\b[^<>]*+>[^<]*+(?:(?!</?\1)<[^<]*+)*+</\1\s*>", re.I
)
_INSIDE = r"""[^<>=]*+(?:=(?:"[^<"]*+"|'[^<']*+')?[^<>=]*+)*+"""  # a quoted value may hold a >
_TAG = re.compile(rf"</?([a-z][a-z0-9:-]*+)(\s{_INSIDE}|/)?>|<[!?](?:doctype|xml)[^<>]*+>|<!\[CDATA\[", re.I)
_ATTRIBUTE = re.compile(r"""[a-z]=["'\w#/]|[a-z]\s=\s?["']""", re.I)
_DANDA = re.compile(r"\|(?:(?<=[\u0900-\u0965]\|)|(?<=[\u0900-\u0965] \|))[ |]*")

_INLINE = re.compile("a|abbr|b|big|cite|code|em|font|i|mark|s|small|span|strong|sub|sup|u|wbr")
_BLOCK = re.compile(
    "article|aside|audio|blockquote|body|br|button|caption|center|d[dlt]|div|embed|figcaption|figure|footer|form"
    "|h[1-6r]|head|header|html|iframe|img|input|label|li|link|main|meta|nav|noscript|o:p|[ou]l|p|pre|script"
    "|section|style|svg|table|tbody|t[dhr]|tfoot|thead|time|title|video"
)


def repair(text: str) -> str:
    """One round of repairs. Markup that was escaped twice needs two."""
    if not text.isascii() and _MOJIBAKE.search(text):
        from ftfy import fix_encoding  # slow to import, and rarely needed

        text = fix_encoding(text)
    text = _TAG.sub(_replace_tag, _HIDDEN.sub(" ", text))
    text = _ENTITY.sub(_replace_entity, text)
    return _DANDA.sub(lambda match: match[0].replace("|", "।"), text)


def _replace_entity(match: re.Match[str]) -> str:
    name = match[1] or "nbsp"
    return html.unescape(f"&{name};") if name[0] == "#" else html5.get(f"{name};", match[0])


def _replace_tag(match: re.Match[str]) -> str:
    """`a<b and c>d` and `List<String>` are text: a tag has real attributes, or none and a known name."""
    if match[1] is None:
        return " "
    name, rest = match[1].lower(), (match[2] or "").strip("/ \t\r\n")
    is_tag = _ATTRIBUTE.search(rest) if rest else _INLINE.fullmatch(name) or _BLOCK.fullmatch(name)
    if not is_tag:
        return match[0]
    return "" if _INLINE.fullmatch(name) else " "  # <b>नेपाल</b>को is one word

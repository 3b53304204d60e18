"""What `clean` and `tokenize` make of a text."""

import pytest
from helpers import call, chain, parse, texts


def cleaned(text, *options):
    return parse(call("clean", *options, input=texts(text)).stdout)[0]["text"]


def tokens(text):
    return parse(call("tokenize", input=texts(text)).stdout)[0]["tokens"]


def as_mojibake(text):
    """UTF-8 read as Windows-1252, whose five unused bytes Windows passes through."""
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode())


@pytest.mark.parametrize("drop", [[], ["--drop", "punctuation,digits,symbols"]])
@pytest.mark.parametrize(
    "text",
    ["नेपालको राजधानी काठमाडौं हो", "தமிழ் செய்திகள்", "తెలుగు వార్తలు", "ಕನ್ನಡ ಸುದ್ದಿ", "खेल खाली खोला कर्म", "र म छ", "दुःख"],
)
def test_words_stay_whole(text, drop):
    assert parse(chain(["clean", *drop], "tokenize", input=texts(text)))[0]["tokens"] == text.split()


@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("गर्\u200dयो", "गर्यो"),
        ("ग\u0931्यो", "गर्यो"),
        ("ಫೇಸ್\u200cಬುಕ್", "ಫೇಸ್ಬುಕ್"),
        ("\u095b", "\u091c\u093c"),
        ("क\u093e\u0947", "को"),
        ("अ\u093e", "आ"),
        ("अ\u093e\u0948", "औ"),
        ("ह\u0901\u0941दै", "हुँदै"),
        ("क" + "\u0901\u0902" * 14 + "\u093e", "का" + "\u0901\u0902" * 14),
        ("ने\u0947पाल", "नेपाल"),
        ("க\u0bc6\u0bbe", "கொ"),
        ("२०८१", "2081"),
        ("३१.३४", "31.34"),
        ("௨౨೨", "222"),
        ("\ufeffने\u200bपा\xadल", "नेपाल"),
        ("<b>नेपाल</b>को", "नेपालको"),
        ("ＮＥＰ𝐀𝐋", "nepal"),
        ("Don’t", "don't"),
        ("rock'n'roll", "rock'n'roll"),
        ("Soooooo", "sooo"),
        ("1000000", "1000000"),
        ("https://example.com/a?b=1&c=2", "🔗"),
        ("WWW.example.com/समाचार", "🔗"),
    ],
)
def test_a_word_has_one_spelling(typed, word):
    assert cleaned(typed) == word
    assert tokens(typed) == [word]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("भयो।अब", "भयो । अब"),
        ("भयो|अब", "भयो । अब"),
        ("भयो ।अब", "भयो । अब"),
        ("भयो  | अब", "भयो । अब"),
        ("yes|no", "yes | no"),
        ("काठमाडौं:", "काठमाडौं :"),
        ("काठमाडौंः", "काठमाडौं :"),
        ("२३करोड", "23 करोड"),
        ("क\xa0ख\u202fग\u2028घ\x85ङ", "क ख ग घ ङ"),
        ("'quoted' $5,000.50", "' quoted ' $ 5,000.50"),
        ("राम्रो👍🏽👩\u200d💻", "राम्रो 👍🏽 👩\u200d💻"),
        ("中文", "中 文"),
        ("ภาษา\u200bไทย", "ภาษา ไทย"),
        ("", ""),
    ],
)
def test_boundaries(text, expected):
    assert tokens(text) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>खेल&nbsp;भयो&#39;</p>", "खेल भयो'"),
        ("a < b and c > d", "a < b and c > d"),
        ("a<b and c>d", "a<b and c>d"),
        ("List<String> R&D &copy", "list<string> r&d &copy"),
        ("क<br/>ख<P CLASS=x>ग", "क ख ग"),
        ("<a title=\"a > b\" href='x'>क</a>", "क"),
        ("क<script>if (a<b) x()</script >ख<style>p {}</style>ग<!-- a-b <i> --->घ", "क ख ग घ"),
        ("<!-- never closed", "<!-- never closed"),
        ("&amp;lt;p&amp;gt;&#x915;&NBSP;ख", "क ख"),
        ("&" + "amp;" * 500, "&"),
        ("क" + " |" * 500, "क" + " ।" * 500),
        (" a \t\r\n b ", "a b"),
    ],
    ids=lambda text: text[:20],
)
def test_markup(text, expected):
    assert cleaned(text) == expected


@pytest.mark.parametrize("text", ["प्रधानमन्त्री आज काठमाडौं फर्किए।", "தமிழ் செய்திகள்", "café déjà vu"])
def test_mojibake_is_repaired(text):
    assert cleaned(as_mojibake(text)) == text
    assert cleaned("\ufeff" + as_mojibake(as_mojibake(text))) == text


@pytest.mark.parametrize(
    "text",
    [
        "می\u200cخواهم بروم",
        "ශ්\u200dරී ලංකා",
        "അവന്\u200d വന്നു",
        "র\u200d্যাব বাংলাদেশ",
        "ગુજરાતી ਪੰਜਾਬੀ ଓଡ଼ିଆ བོད",
        "שלום עולם",
        "ελλάδα οδός привет мир",
        "한국어 뉴스",
        "tiếng việt não spaß… weiß–",
    ],
)
def test_other_scripts_are_unharmed(text):
    assert cleaned(text) == text
    assert [token for token in tokens(text) if token not in "…–"] == [word.strip("…–") for word in text.split()]


@pytest.mark.parametrize(
    ("drop", "expected"),
    [
        ("punctuation", "खेल 31.34 $ dont 😀"),
        ("digits", "खेल। % $ don't! 😀"),
        ("symbols", "खेल। 31.34% don't!"),
        ("symbols,digits,punctuation", "खेल dont"),
    ],
)
def test_drops(drop, expected):
    assert cleaned("<p>खेल। ३१.३४% $ Don't!&NBSP;😀</p>", "--drop", drop) == expected

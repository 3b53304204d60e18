"""Stop words, stems, and the language whose lists are used."""

import gzip
import os

import pytest
from helpers import NEWS, TEST, altered, assert_fails, call, chain, description_of, parse, texts

from nepcli.text.analysis import analyse
from nepcli.text.detection import document_languages
from nepcli.text.languages import builtin_lists
from nepcli.text.recipe import Recipe

SENTENCES = {
    "ne": "सरकारले नयाँ बजेट ल्याएको छ र कर पनि घटाएको छ",
    "hi": "सरकार ने नया बजट पेश किया है और कर भी घटाया है",
    "en": "the budget and the tax",
    "ta": "இந்த செய்தி மற்றும் படம்",
    "te": "ఈ వార్త మరియు చిత్రం",
    "kn": "ಈ ಸುದ್ದಿ ಮತ್ತು ಚಿತ್ರ",
}


def tokens(documents, *options):
    return [record["tokens"] for record in parse(call("tokenize", *options, input=texts(*documents)).stdout)]


def test_each_document_has_its_own_language():
    found = document_languages(analyse([[*SENTENCES.values(), "привет мир", "123", ""]], Recipe()))
    assert found == [*SENTENCES, None, None, None]


def test_the_samples_are_not_taken_for_hindi():
    found = document_languages(analyse([[record["text"] for record in parse(NEWS)]], Recipe()))
    assert found.count("ne") > 0.8 * len(found)


@pytest.mark.parametrize(
    ("code", "gone", "kept"),
    [
        ("ne", "पनि", "बजेट"),
        ("hi", "और", "बजट"),
        ("en", "the", "tax"),
        ("ta", "மற்றும்", "செய்தி"),
        ("te", "మరియు", "వార్త"),
        ("kn", "ಮತ್ತು", "ಸುದ್ದಿ"),
    ],
)
def test_builtin_stop_words(code, gone, kept):
    mixed = dict(zip(SENTENCES, tokens(SENTENCES.values(), "--stopwords", "builtin"), strict=True))
    assert gone not in mixed[code] and kept in mixed[code]
    assert tokens([SENTENCES[code]], "--stopwords", "builtin", "--lang", code) == [mixed[code]]
    assert tokens(["\n".join(builtin_lists()[f"{code}/stopwords"])], "--stopwords", "builtin", "--lang", code) == [[]]


def test_a_named_language_uses_only_its_own_list():
    assert tokens(["the पनि"], "--stopwords", "builtin", "--lang", "en") == [["पनि"]]


@pytest.mark.parametrize(
    "forms",
    ["नेपालको नेपालमा नेपालले", "लड़का लड़के लड़कों है", "runs running", "மரங்கள் மரங்களை", "భారతదేశంలో భారతదేశంతో", "ಮನೆಯಲ್ಲಿ ಮನೆಯಿಂದ"],
)
def test_forms_of_a_word_share_a_stem(forms):
    (stems,) = tokens([forms], "--stem")
    assert stems[0] == stems[1]


def test_stemming_loses_no_token():
    text = "को मा ले 12 ! привет " + "क" * 3 + "ख" * 2 + "गा" * 50
    (stems,), (words,) = tokens([text], "--stem"), tokens([text])
    assert all(stems) and len(stems) == len(words)


@pytest.mark.parametrize(
    "content",
    [
        "गर्यो\ndon't\nर\n".encode(),
        "\ufeff# mine\r\nगर्\u200dयो \r\n\r\nDon’t\r\nर".encode(),
        "गर्यो\rdon't\rर".encode("utf-16"),
        "गर्यो, don't, र".encode(),
        "गर्यो;don't;र".encode(),
        '"गर्यो"\n"don\'t"\n"र"\n'.encode(),
        '["गर्यो", "don\'t", "र"]'.encode(),
        gzip.compress("गर्यो\ndon't\nर\n".encode()),
    ],
    ids=["plain", "notepad", "utf-16", "commas", "semicolons", "quoted", "json", "gzip"],
)
def test_a_stop_list_as_people_save_it(tmp_path, content):
    (tmp_path / "stop").write_bytes(content)
    assert tokens(['राम र "mine" गर्यो; don\'t'], "--stopwords", tmp_path / "stop") == [["राम", '"', "mine", '"', ";"]]


def test_punctuation_alone_on_its_line_is_a_stop_word(tmp_path):
    (tmp_path / "stop").write_text("।\n", "utf-8")
    assert tokens(["भयो।"], "--stopwords", tmp_path / "stop") == [["भयो"]]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("stop", lambda path: None, "No such file"),
        ("stop", lambda path: path.write_bytes(b"caf\xe9\n"), "UTF-8"),
        ("stop", lambda path: path.write_bytes(b"# nothing\n"), "no stop words"),
        ("stop", os.mkdir, "plain file"),
        ("stop", os.mkfifo, "plain file"),
        ("stop\udce9", lambda path: None, "Rename"),
    ],
)
def test_an_unusable_stop_list(tmp_path, name, make, cause):
    make(tmp_path / name)
    assert_fails(call("tokenize", "--stopwords", tmp_path / name, input=TEST, check=False), 1, "stop", cause)


def test_a_stop_list_is_checked_when_read_again_and_then_embedded(tmp_path):
    stop, model = tmp_path / "stop.txt", tmp_path / "model.npz"
    stop.write_text("र\nछ\n", "utf-8")
    tokenize = ["tokenize", "--stopwords", stop]
    prepared = chain(tokenize, input=NEWS)
    call("train", "-o", model, input=prepared)
    expected = [record["score"] for record in parse(chain(tokenize, ["predict", model], input=TEST))]

    stop.write_text("र\n", "utf-8")
    assert_fails(call("vectorize", input=prepared, check=False), 1, "stop.txt", "changed")
    stop.unlink()
    assert [record["score"] for record in parse(call("predict", model, input=TEST).stdout)] == expected


@pytest.mark.parametrize("options", [[], ["--stem"]])
@pytest.mark.parametrize(
    ("text", "negation"),
    [
        ("यो फिल्म राम्रो छैन", "छैन"),
        ("यह फिल्म अच्छी नहीं है", "नहीं"),
        ("this film is not good", "not"),
        ("I don’t like it", "don't"),
        ("இந்த படம் நன்றாக இல்லை", "இல்லை"),
        ("இந்த படம் பிடிக்கவில்லை", "பிடிக்கவில்லை"),
        ("ఈ సినిమా బాగా లేదు", "లేదు"),
        ("ఈ సినిమా బాగాలేని", "బాగాలేని"),
        ("ಈ ಚಿತ್ರ ಚೆನ್ನಾಗಿ ಇಲ್ಲ", "ಇಲ್ಲ"),
    ],
)
def test_negation_stays(text, negation, options):
    assert negation in tokens([text], "--stopwords", "builtin", *options)[0]


def test_negation_still_tells_hindi_from_nepali():
    assert document_languages(analyse([["बजट नहीं"]], Recipe())) == ["hi"]


def test_a_saved_recipe_keeps_removing_the_negation_that_it_lists():
    saved = {"tokenize": {"stopwords": "builtin", "stem": True}, "lists": {"en/stopwords": ["not"]}}
    assert analyse([["not good", "பிடிக்கவில்லை"]], Recipe.from_json(saved)).to_texts() == ["good", "பிடி"]


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ("i | the subject\n", "the subject | #"),
        (" | The subject\n |\ni\t|the subject\n", "the subject | #"),
        ("i| the subject\n", "the subject | #"),
        ("i  # the subject\n", "the subject | #"),
        ("i|the\n", "subject | #"),
        ("i\n|\n", "the subject #"),
        ("i, |, #, the\n", "subject"),
    ],
)
def test_a_stop_list_may_have_comments(tmp_path, content, kept):
    (tmp_path / "stop").write_text(content)
    assert tokens(["i the subject | #"], "--stopwords", tmp_path / "stop") == [kept.split()]


def test_models_and_vectors_hold_only_the_name_of_a_stop_list(tmp_path):
    (stop := tmp_path / "stop.txt").write_text("र\n", "utf-8")
    vectors = chain(["tokenize", "--stopwords", stop], "vectorize", input=NEWS)
    recipe = description_of(vectors)["recipe"]
    older = altered(vectors, recipe=recipe | {"tokenize": recipe["tokenize"] | {"path": str(stop)}})
    call("sweep", "-j", 1, "--grid", "drop=digits", "--stopwords", stop, "--best-out", tmp_path / "best", input=NEWS)
    for saved in (vectors, chain("train", input=older), (tmp_path / "best").read_bytes()):
        assert description_of(saved)["recipe"]["tokenize"]["path"] == "stop.txt"
        assert str(tmp_path) not in str(description_of(saved))

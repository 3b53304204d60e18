"""Rules for the options of every command."""

import click
import pytest
from helpers import TEST, assert_fails, call, jsonl, parse, run

from nepcli.cli.group import COMMANDS, nep


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_drops_a_value(name):
    for option in nep.get_command(click.Context(nep), name).params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            values = getattr(option.type, "choices", ["2", "3"])
            result = call(name, option.opts[0], values[0], f"{option.opts[-1]}={values[1]}", check=False)
            assert_fails(result, 2, option.opts[-1])


def test_the_refusal_names_both_values():
    assert_fails(call("clean", "-qj1", "--jobs", "2", check=False), 2, "--jobs takes one value", '"1" and "2"')


def test_a_value_may_start_with_a_hyphen():
    assert call("eval", "--name", "-q", "--positive", "-1", input=jsonl([{"label": -1, "pred": -1}])).stdout


def test_the_same_value_or_a_list_may_be_repeated():
    twice = call("clean", "-j", "1", "-j", "01", "-q", "-q", "--drop", "digits", "--drop", "symbols", input=TEST)
    assert twice.stdout == call("clean", "--drop", "digits,symbols", input=TEST).stdout


def test_arguments_are_utf8_in_any_locale(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (vectors := tmp_path / "शब्द.vec").write_text("2 2\nखेल 1 0\nगोल 1 1\n", "utf-8")
    assert parse(run("info", vectors, "--near", "खेल", env=ascii_only).stdout)[0]["nearest"][0]["word"] == "गोल"


def test_a_value_that_is_not_utf8_is_refused_but_a_path_may_be_anything(tmp_path):
    predicted = jsonl([{"label": "a", "pred": "a"}])
    assert_fails(call("eval", "--name", "\udcff", input=predicted, check=False), 2, "--name", "UTF-8")
    call("eval", "-o", tmp_path / "\udcff", input=predicted)

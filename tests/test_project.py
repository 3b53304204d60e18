"""The project as a newcomer meets it: help, man pages, samples, docs and installation."""

import dataclasses
import json
import re
import runpy
import shutil
import socket
import subprocess
import sys
import textwrap

import click
import pytest
from helpers import NEWS, SAMPLES, TEST, TIMEOUT, jsonl, parse, passengers, run, shell

from nepcli.cli.group import COMMANDS, nep
from nepcli.options import flag
from nepcli.studies.runs import SETTINGS

ROOT = SAMPLES.parent
DOCS = [ROOT / "README.md", SAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def command(name):
    return nep.get_command(click.Context(nep), name)


def on_a_free_port(script):
    """Port 8000 may belong to another program. The server is stopped even if the script fails."""
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = script.replace("8000", str(free.getsockname()[1]))
    return f"export no_proxy='*'; trap 'kill $!' ERR\n{script}"


def test_the_man_pages_are_those_of_the_help():
    pages = runpy.run_path(str(ROOT / "man" / "generate.py"))["pages"]()
    assert {path.name: path.read_text("utf-8") for path in (ROOT / "man").glob("*.1")} == pages, "run: make man"


@pytest.mark.parametrize("name", ["train", "crossval", "sweep"])
def test_help_and_man_page_list_each_setting_under_its_heading(name):
    shown = run(name, "--help").stdout.decode()
    manual = (ROOT / "man" / f"nep-{name}.1").read_text("utf-8").replace("\\-", "-")
    for field in (field for kind in SETTINGS for field in dataclasses.fields(kind)):
        heading, option = field.metadata["heading"], flag(field.name)
        assert re.search(rf"^  (-\w, )?{option}\s", shown.split(f"\n{heading}:\n")[1].split("\n\n")[0], re.M), option
        assert re.search(rf"^\\fB.*{option}\b", manual.split(f".SS {heading}\n")[1].split(".SS")[0], re.M), option


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_ends_in_an_example_that_runs(name, tmp_path):
    (tmp_path / "samples").symlink_to(SAMPLES)
    example = textwrap.dedent(command(name).help.split("Example:\n")[1])
    if name == "serve":
        example = on_a_free_port(example)
    result = shell(f"set -e\n{example}", cwd=tmp_path, pipefail="| head" not in example)
    assert name != "serve" or b'"pred"' in result.stdout
    assert b"error" not in result.stderr


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_docs_name_only_real_options_and_files(path):
    text = path.read_text("utf-8")
    for name, rest in re.findall(r"\bnep ([a-z]+) ([^|`\n;#]*)", text):
        if name in COMMANDS:
            options = {"--help", *(option for parameter in command(name).params for option in parameter.opts)}
            assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= options, f"nep {name} {rest}"
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (path.parent / link).exists(), link


def test_the_shell_completes_commands_and_values():
    assert b"_NEP_COMPLETE" in run("completion", "bash").stdout
    for words, wanted in (("nep vec", b"plain,vectorize\n"), ("nep train -m ls", b"plain,lstm\n")):
        env = {"_NEP_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        assert run(env=env).stdout == wanted


def test_the_sample_script_runs():
    assert parse(shell("bash $SAMPLES/pipeline.sh").stdout.splitlines()[-1])[0]["pred"] == "अर्थ"


def test_the_sample_makefile_keeps_good_scores_and_fails_on_bad_ones(tmp_path):
    shell(f"make -C $SAMPLES OUT={tmp_path}")
    assert json.loads((tmp_path / "linear.json").read_bytes())["macro_f1"] > 0.9
    (tmp_path / "wrong").write_bytes(jsonl(record | {"label": "अर्थ"} for record in parse(TEST)))
    (tmp_path / "linear.json").unlink()
    result = shell(f"make -C $SAMPLES OUT={tmp_path} TEST={tmp_path}/wrong", check=False)
    assert result.returncode and b"below the required" in result.stderr and not (tmp_path / "linear.json").exists()


def test_the_nightly_recipe_replaces_the_model_only_with_a_good_one(tmp_path):
    for record in parse(NEWS):
        (folder := tmp_path / "news" / ("sport" if record["label"] == "खेलकुद" else "other")).mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"{record['id']}.txt").write_text(record["text"], "utf-8")
    shell("make -f $SAMPLES/nightly.mk", cwd=tmp_path)
    model = (tmp_path / "model.npz").read_bytes()
    assert b"<svg" in (tmp_path / "report.html").read_bytes()
    assert shell("make -f $SAMPLES/nightly.mk BAR=accuracy=1.1", cwd=tmp_path, check=False).returncode
    assert (tmp_path / "model.npz").read_bytes() == model and len(parse((tmp_path / "history.jsonl").read_bytes())) == 1


@pytest.mark.parametrize("study", ["nepali", "agnews", "titanic", "language"])
def test_each_study_runs_small(study, tmp_path):
    runs = parse((SAMPLES / "studies" / f"{study}.jsonl").read_bytes())
    for width, line in enumerate(runs, 4):
        if line.get("model") in ("mlp", "rnn", "lstm", "gru", "cnn"):
            line |= {"epochs": 1, "hidden": [width] * min(2, len(line.get("hidden", [4])))}
    (tmp_path / "runs").write_bytes(jsonl(runs))
    corpus, labels = SAMPLES / "news.jsonl", "LABELS='अर्थ|खेलकुद'" if study in ("nepali", "language") else ""
    if study == "titanic":
        rows = [
            ",".join(map(str, [int(p["label"]), n % 3, p["sex"], p["age"], n % 2, n % 4, p["fare"], "SC"[n % 5 > 1]]))
            for n, p in enumerate(passengers(80, 0))
        ]
        (corpus := tmp_path / "t.csv").write_text(
            "\n".join(["Survived,Pclass,Sex,Age,SibSp,Parch,Fare,Embarked", *rows])
        )
    table = shell(
        f"make -s -C $SAMPLES/studies {study} CORPUS={corpus} OUT={tmp_path} RUNS={tmp_path}/runs {labels}"
    ).stdout
    lines = parse((tmp_path / f"{study}.jsonl").read_bytes())
    assert [line["name"] for line in lines] == [line["name"] for line in runs]
    assert all(line["status"] != "failed" for line in lines) and b"nep default" in table


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(source, tmp_path):
    def execute(*words, **options):
        return subprocess.run(list(map(str, words)), check=True, capture_output=True, timeout=TIMEOUT, **options)

    copy, target = tmp_path / "source", tmp_path / "prefix"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "venv", "out")
    )
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "git":
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "all"],
        ):
            execute("git", *words, cwd=copy)
        package = f"git+file://{copy}"
    else:
        execute(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        (package,) = tmp_path.glob("*.whl")
    execute(*pip, "install", *offline, "--ignore-installed", "--prefix", target, package)
    shutil.rmtree(copy)

    (installed,) = target.rglob("nepcli/__init__.py")
    (program,) = target.rglob("bin/nep")
    script = f"""python -c 'import nepcli; print(nepcli.__file__)'; PATH={program.parent}:$PATH
        nep tokenize --stopwords builtin --stem | nep train | nep predict - $SAMPLES/test.jsonl | nep eval"""
    result = shell(script, input=NEWS, cwd=tmp_path, env={"PYTHONPATH": str(installed.parent.parent)})
    where, metrics = result.stdout.splitlines()
    assert where.decode() == str(installed) and json.loads(metrics)["accuracy"] > 0.9
    assert len(list(target.rglob("share/man/man1/nep*.1"))) == len(COMMANDS) + 1
    (licence,) = target.rglob("nepcli-*.dist-info/**/LICENSE")
    assert licence.read_text().startswith("MIT License")

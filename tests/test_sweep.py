import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import NEWS, SAMPLES, TEST, TIMEOUT, assert_fails, call, chain, description_of, jsonl, parse, run, score

from nepcli.errors import Stopped
from nepcli.studies import workers
from nepcli.studies.data import SweepData

QUICK = ["--features", "word,prefix"]


def sweep(*options, input=NEWS):
    return parse(call("sweep", "--jobs", 1, *options, input=input).stdout)


def counting(monkeypatch, owner, name, stop_after=None):
    calls, original = [], getattr(owner, name)

    def counted(*args):
        if len(calls) == stop_after:
            raise Stopped(2)
        calls.append(args)
        return original(*args)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_a_grid_gives_a_line_a_run_and_prepares_shared_data_once(monkeypatch, tmp_path):
    prepared = counting(monkeypatch, SweepData, "prepare")
    grid = ["--grid", "model=linear,knn", "--grid", "neighbors=1,5", "--grid", "stem=false,true"]
    lines = sweep(*QUICK, *grid, "--test", SAMPLES / "test.jsonl", "--best-out", tmp_path / "best.npz")
    assert [line["name"] for line in lines][:3] == [
        "model=linear stem=false",
        "model=linear stem=true",
        "model=knn neighbors=1 stem=false",
    ]
    assert len(lines) == 6 and len(prepared) == 2
    assert all(line["seconds"] > 0 and line["peak_mb"] > 0 and line["training"]["accuracy"] > 0.9 for line in lines)
    best = max(lines, key=lambda line: line["validation"]["accuracy"])
    assert parse(call("eval", tmp_path / "best.npz").stdout)[0]["confusion"] == best["validation"]["confusion"]
    assert score(tmp_path / "best.npz", TEST)["confusion"] == best["test"]["confusion"]


def test_the_test_file_never_picks_the_winner(tmp_path):
    (wrong := tmp_path / "wrong.jsonl").write_bytes(jsonl(record | {"label": "अर्थ"} for record in parse(TEST)))
    sweep("--grid", "max-features=3,5000", "--test", wrong, "--best-out", tmp_path / "best.npz")
    assert description_of((tmp_path / "best.npz").read_bytes())["features"]["max_features"] == 5000


def test_a_run_that_diverges_or_fails_is_a_row_and_the_sweep_goes_on(tmp_path):
    runs = [
        {"name": "wild", "model": "mlp", "hidden": [32, 32], "optimizer": "sgd", "lr": 1e30},
        {"name": "starved", "min-df": 1000},
        {"name": "tame", "model": "mlp", "epochs": 3},
    ]
    (path := tmp_path / "runs.jsonl").write_bytes(jsonl(runs))
    wild, starved, tame = sweep(*QUICK, "--runs", path, "--positive", "अर्थ")
    assert (wild["status"], starved["status"], tame["status"]) == ("diverged", "failed", "ok")
    assert len(tame["curve"]) == 3 and tame["loss"] == tame["curve"][-1]["loss"]
    assert tame["validation"]["positive"]["label"] == "अर्थ"
    assert b"diverged" in call("report", "--format", "markdown", input=jsonl([wild, starved, tame])).stdout


def test_an_interrupted_sweep_resumes_without_redoing_runs(monkeypatch, tmp_path):
    options = [*QUICK, "--grid", "cost=1,0.001,0.002", "-o", tmp_path / "runs", "--best-out", tmp_path / "best"]
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        counting(patch, workers.Process, "submit", stop_after=2)
        sweep(*options)
    assert [path.name for path in tmp_path.iterdir()] == ["runs.partial"]
    attempts = counting(monkeypatch, workers.Process, "submit")
    sweep(*options)
    assert [run.name for _, _, _, run, *_ in attempts] == ["cost=0.002"]
    lines = parse((tmp_path / "runs").read_bytes())
    assert len(lines) == 3 and sorted(path.name for path in tmp_path.iterdir()) == ["best", "runs"]
    assert parse(call("eval", tmp_path / "best").stdout)[0]["accuracy"] == max(
        line["validation"]["accuracy"] for line in lines
    )


def test_results_for_other_data_are_never_resumed(monkeypatch, tmp_path):
    options = [*QUICK, "--grid", "cost=1,2", "-o", tmp_path / "runs"]
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        counting(patch, workers.Process, "submit", stop_after=1)
        sweep(*options)
    attempts = counting(monkeypatch, workers.Process, "submit")
    sweep(*options, input=NEWS + TEST)
    assert len(attempts) == 2


def test_with_no_grid_it_searches_by_itself_from_the_default():
    lines = sweep(*QUICK, input=chain("vectorize", input=TEST))
    assert len(lines) > 5 and lines[0]["name"] == "default" and all(line["status"] == "ok" for line in lines)


def test_when_time_runs_out_no_more_runs_start():
    assert_fails(call("sweep", "--max-time", 1e-9, "--jobs", 1, input=NEWS, check=False), 1, "--max-time")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--grid colour=1,2", '"colour"'),
        ("--grid cost", "NAME=A,B"),
        ("--grid cost=1,x", "above 0"),
        ("--grid hidden=8,16", "does nothing"),
        ("--grid validation-size=0.1,0.2", "same rows"),
        ("--grid cost=1 --validation-size 0", "validation"),
    ],
)
def test_a_bad_grid_is_refused(options, complaint):
    assert_fails(call("sweep", *options.split(), input=NEWS, check=False), 2, complaint)


def test_a_bad_runs_file_is_refused_at_its_line(tmp_path):
    (path := tmp_path / "runs.jsonl").write_bytes(jsonl([{"cost": 1}, {"model": "nb", "lr": 1}]))
    assert_fails(call("sweep", "--runs", path, input=NEWS, check=False), 1, "line 2", "--lr")


def figures(lines):
    return [(line["name"], line["validation"]) for line in lines]


def test_parallel_runs_give_the_same_lines():
    options = [*QUICK, "--grid", "cost=0.1,1,10"]
    assert figures(parse(run("sweep", "--jobs", 2, *options, input=NEWS).stdout)) == figures(sweep(*options))


def test_runs_go_to_a_real_cluster_and_the_data_goes_once():
    from distributed import LocalCluster

    options = [*QUICK, "--grid", "cost=0.1,0.3,1,3,10,30"]
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        result = run("sweep", "--cluster", cluster.scheduler_address, *options, input=NEWS)
        with cluster.get_client() as client:
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert b"2 workers" in result.stderr and sum(done.values()) == 6 + 1  # the runs, and the data
    assert figures(parse(result.stdout)) == figures(sweep(*options))


def test_its_own_search_keeps_the_default_unless_it_is_clearly_beaten(monkeypatch, tmp_path):
    run_trial = workers.run_trial
    for lead, winner in ((0.01, 0.8), (0.2, 0.35)):

        def rigged(run, *rest, lead=lead):
            outcome = run_trial(run, *rest)
            outcome.figures["validation"]["accuracy"] = 0.7 + lead * (run.name == "cost=0.35")
            return outcome

        monkeypatch.setattr(workers, "run_trial", rigged)
        lines = sweep(*QUICK, "--best-out", tmp_path / "best", input=TEST)
        assert (
            parse(call("report", input=jsonl(lines)).stdout)[0]["best"] == {0.8: "default", 0.35: "cost=0.35"}[winner]
        )
        assert description_of((tmp_path / "best").read_bytes())["members"][0]["settings"]["cost"] == winner


def test_a_resumed_search_keeps_the_default_though_another_run_leads(monkeypatch, tmp_path):
    run_trial, options = workers.run_trial, [*QUICK, "-o", tmp_path / "runs", "--best-out", tmp_path / "best"]

    def rigged(run, *rest):
        outcome = run_trial(run, *rest)
        outcome.figures["validation"]["accuracy"] = 0.7 + 0.01 * (run.name == "cost=0.35")
        return outcome

    monkeypatch.setattr(workers, "run_trial", rigged)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        counting(patch, workers.Process, "submit", stop_after=3)
        sweep(*options, input=TEST)
    notes = call("sweep", "--jobs", 1, *options, input=TEST).stderr
    assert b"resuming" in notes and b"no run is clearly better than default" in notes
    assert parse(call("report", tmp_path / "runs").stdout)[0]["best"] == "default"
    assert description_of((tmp_path / "best").read_bytes())["members"][0]["settings"]["cost"] == 0.8


def test_the_last_note_and_the_report_name_the_same_winner_and_ties():
    result = call("sweep", "--jobs", 1, *QUICK, "--grid", "max-features=3,5000,5001", input=NEWS)
    [summary] = parse(call("report", input=result.stdout).stdout)
    assert (summary["best"], summary["tied"]) == ("max_features=5000", ["max_features=5001"])
    note = result.stderr.decode().splitlines()[-1]
    assert "is max_features=5000" in note and note.endswith("may be chance: max_features=5001")


def before_each_run(monkeypatch, action):
    """The action takes place in the worker."""
    run_trial = workers.run_trial
    monkeypatch.setattr(workers, "run_trial", lambda run, *rest: (action(run), run_trial(run, *rest))[1])


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_worker_that_is_killed_or_out_of_memory_costs_one_run(monkeypatch, jobs):
    def trouble(run):
        from nepcli.studies import trial

        if run.name == "cost=2":
            os.kill(os.getpid(), signal.SIGKILL)
        trial.real_train = getattr(trial, "real_train", trial.train)
        trial.train = (lambda *_: bytearray(1 << 60)) if run.name == "cost=3" else trial.real_train

    before_each_run(monkeypatch, trouble)
    lines = parse(call("sweep", "--jobs", jobs, *QUICK, "--grid", "cost=1,2,3,4", input=NEWS).stdout)
    assert [line["status"] for line in lines] == ["ok", "failed", "failed", "ok"]
    assert "killed" in lines[1]["error"] and "--max-features" in lines[1]["error"]
    assert lines[2]["error"].startswith("out of memory") and "--max-features" in lines[2]["error"]


def test_a_killed_worker_of_a_cluster_costs_one_run(monkeypatch):
    import dask
    from distributed import LocalCluster

    before_each_run(monkeypatch, lambda run: run.name == "cost=2" and os.kill(os.getpid(), signal.SIGKILL))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        lines = sweep("--cluster", cluster.scheduler_address, *QUICK, "--grid", "cost=1,2,3")
    assert [line["status"] for line in lines] == ["ok", "failed", "ok"]


@pytest.mark.parametrize("has_gpu", [True, False])
def test_runs_on_a_gpu_take_turns_in_the_one_process_that_sees_it(monkeypatch, has_gpu):
    def pretend(run, *_):
        figures = {"status": "diverged", "error": "", "pid": os.getpid()}
        return workers.Outcome(run, figures | {"hidden": os.environ.get("CUDA_VISIBLE_DEVICES") == "-1"})

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(workers, "has_gpu", lambda: has_gpu)
    monkeypatch.setattr(workers, "run_trial", pretend)
    grid = ["-m", "mlp", "--grid", "seed=1,2,3"]
    lines = parse(call("sweep", "--jobs", 2, *grid, input=TEST).stdout)
    assert len({line["pid"] for line in lines}) == (1 if has_gpu else 2)
    if has_gpu:
        lines = parse(call("sweep", "--jobs", 2, *grid, "--grid", "device=cpu,auto,gpu", input=TEST).stdout)
        on_gpu = {(line["pid"], line["hidden"]) for line in lines if line["settings"]["device"] != "cpu"}
        assert [hidden for _, hidden in on_gpu] == [False] and lines[0]["hidden"]


def test_a_run_on_the_cpu_leaves_the_gpu_to_the_next_and_its_notes_are_shown_once(monkeypatch):
    def check(run):
        assert "CUDA_VISIBLE_DEVICES" not in os.environ

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    before_each_run(monkeypatch, check)
    options = ["-m", "mlp", "--epochs", 1, "--validation-size", 0.2, "--device", "cpu", "--grid", "seed=1,2"]
    assert call("sweep", "--jobs", 1, *QUICK, *options, input=NEWS).stderr.count(b"training mlp on the CPU") == 1


def test_at_the_deadline_a_fit_is_abandoned_even_off_the_main_thread(monkeypatch):
    before_each_run(monkeypatch, lambda run: run.name == "cost=2" and time.sleep(TIMEOUT))
    submit = workers.Process.submit

    def submit_and_let_time_pass(process, threads, function, run, *rest):
        if run.name == "cost=2":
            monkeypatch.setattr(workers, "GRACE", -2 * TIMEOUT)
        return submit(process, threads, function, run, *rest)

    monkeypatch.setattr(workers.Process, "submit", submit_and_let_time_pass)
    with ThreadPoolExecutor(1) as thread:
        lines = thread.submit(sweep, *QUICK, "--grid", "cost=1,2,3", "--max-time", TIMEOUT).result()
    assert [line["name"] for line in lines] == ["cost=1"]


def test_at_the_deadline_the_making_of_features_is_abandoned(monkeypatch):
    never = threading.Event()
    monkeypatch.setattr(SweepData, "prepare", lambda *_: never.wait(TIMEOUT))
    monkeypatch.setattr(workers, "GRACE", -2 * TIMEOUT)
    assert_fails(call("sweep", "--max-time", TIMEOUT, input=TEST, check=False), 1, "--max-time")
    never.set()

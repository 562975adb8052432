"""Real processes, really killed."""

import os
import random
import resource
import signal
import time

import psutil
from helpers import outcome, wait_until
from runner.probing import FOUR_TRIALS, GRID, is_gone, launch, stored, trace, undisturbed

from bench.store import Store

TWO_WORKERS = (*FOUR_TRIALS, "--jobs", 2)


def held_at_epoch_3(folder):
    (folder / "hold-3").touch()
    # A suite that a script started in the background would pass on an ignored SIGINT.
    driver = launch(
        folder, *TWO_WORKERS, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: sum(visit.epoch == 3 for visit in trace(folder)) == 2)
    return driver, psutil.Process(driver.pid).children(recursive=True)


def records(folder):
    return list(Store(folder / "results" / "runs").records())


def test_killing_the_driver_at_random_moments_loses_nothing(here):
    rng = random.Random(0)
    for _ in range(3):
        seen = len(trace(here)) + rng.randint(1, 7)
        driver = launch(here, *TWO_WORKERS, seconds=0.05)
        wait_until(lambda seen=seen: len(trace(here)) >= seen)
        workers = psutil.Process(driver.pid).children(recursive=True)
        time.sleep(rng.uniform(0, 0.05))
        driver.kill()
        assert workers
        wait_until(lambda workers=workers: all(map(is_gone, workers)), seconds=20)
    assert outcome(launch(here, *TWO_WORKERS)).code == 0
    assert stored(here) == undisturbed()
    assert not list((here / "results" / "runs" / "checkpoints").iterdir())


def test_a_killed_workers_trial_resumes_and_the_others_go_on(here):
    driver, _ = held_at_epoch_3(here)
    victim, bystander = (visit for visit in trace(here) if visit.epoch == 3)
    os.kill(victim.pid, signal.SIGKILL)
    (here / "hold-3").unlink()
    result = outcome(driver)
    assert (result.code, "killed by signal 9" in result.err) == (0, True)
    assert stored(here) == undisturbed()
    assert sum(record.run.resumed_from > 0 for record in records(here)) == 1
    assert [v.epoch for v in trace(here) if v.trial == bystander.trial] == list(range(6))


def test_ctrl_c_stops_cleanly_and_a_cut_off_checkpoint_costs_only_time(here, cli):
    driver, workers = held_at_epoch_3(here)
    assert cli("status").out.splitlines()[-1].split() == ["total", "0", "0", "2", "0", "2"]
    driver.send_signal(signal.SIGINT)
    result = outcome(driver)  # the workers are still held: it does not wait for their epochs
    assert (result.code, "Traceback" in result.err) == (130, False)
    assert all(map(is_gone, workers))
    assert cli("status").out.splitlines()[-1].split() == ["total", "0", "0", "0", "2", "2"]

    checkpoint = next((here / "results" / "runs" / "checkpoints").glob("*.pt"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    (here / "hold-3").unlink()
    result = outcome(launch(here, *TWO_WORKERS))
    assert f"checkpoint {checkpoint.name} was unusable" in result.err
    assert sum(record.run.resumed_from > 0 for record in records(here)) == 1
    assert stored(here) == undisturbed()


def test_two_commands_share_one_store(here):
    (here / "hold-1").touch()
    drivers = [launch(here, *FOUR_TRIALS, "--jobs", 1) for _ in range(2)]
    wait_until(lambda: len({visit.pid for visit in trace(here)}) == 2)
    (here / "hold-1").unlink()
    first, second = map(outcome, drivers)
    assert (first.code, second.code, first.out) == (0, 0, second.out)
    assert len(trace(here)) == len({visit[:2] for visit in trace(here)}) == 4 * 6
    assert stored(here) == undisturbed()


def test_a_full_disk_is_named_and_the_rest_is_kept(here):
    """A limit on file size makes writes fail as a full disk does, and needs no mount."""
    (here / "hold-5").touch()
    driver = launch(here, *FOUR_TRIALS, "--jobs", 1, seconds=0.3)
    wait_until(lambda: any(visit.epoch == 5 for visit in trace(here)))
    (here / "hold-5").unlink()
    wait_until(lambda: stored(here))
    psutil.Process(driver.pid).rlimit(resource.RLIMIT_FSIZE, (500, 500))
    result = outcome(driver)
    assert result.code == 1
    assert "Could not write results/runs/trials/" in result.err
    assert "Traceback" not in result.err
    assert 1 <= len(stored(here)) < 4
    assert not list(here.rglob("trials/*.partial"))

    damaged = next(here.rglob("trials/*.json"))
    damaged.write_text(damaged.read_text()[:-40])

    def no_room_for_checkpoints():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = outcome(launch(here, *FOUR_TRIALS, "--jobs", 1, preexec_fn=no_room_for_checkpoints))
    assert "No checkpoint could be written" in result.err
    assert f"{damaged.name} is damaged" in result.err
    assert (result.code, stored(here)) == (0, undisturbed())


def test_failing_trials_are_recorded_and_the_others_go_on(here):
    methods = "diverges,raises,exits,hungry,constant,probe"
    result = outcome(launch(here, *GRID, "--methods", methods, "--seeds", 1, "--jobs", 1))
    by_method = {record.spec.method: record for record in records(here)}
    assert result.code == 1
    assert "Traceback" not in result.err
    assert [by_method[name].status for name in methods.split(",")] == ["failed"] * 3 + ["ok"] * 3
    assert by_method["diverges"].error.startswith("Diverged")
    assert 'must include "prior"' in by_method["raises"].error
    assert "repeated attempts: its worker exited (7)" in by_method["exits"].error
    assert "out of memory" in result.err
    assert "constant on digits, seed 0 collapsed" in result.err
    assert "diverges on Digits: seed 0 failed" in " ".join(result.out.split())
    assert "a method may print" not in result.out

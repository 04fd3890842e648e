"""The workers of a role are forks of one warm process."""

import gc

import psutil
import pytest
from msgspec.structs import replace

from harness.graphs.file import reader_role
from harness.judge.outcome import End
from harness.runner.calls import call, workers
from harness.runner.session import Session
from harness.runner.worker import Origin
from harness.settings import Settings


@pytest.fixture
def pooled(tmp_path):
    """Two idle workers, the process that they came from, and a way to give them jobs."""
    before = set(psutil.Process().children())
    with Session(Settings()) as session:
        pool, role = session.pool, reader_role(session)
        for worker in [pool._take(role), pool._take(role)]:
            pool._give_back(role, worker)
        (origin,) = set(psutil.Process().children()) - before
        family = [origin, *origin.children()]
        yield (
            family,
            lambda: [pool.perform(role, call(workers.onnx.graphs.warm), tmp_path, 60, 1 << 30).end for _ in range(2)],
        )
    assert set(psutil.Process().children()) == before


def kill(processes):
    for process in processes:
        process.kill()
    for process in processes:
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            pass


def test_a_second_worker_costs_no_second_warm_up(pooled):
    (origin, *workers), work = pooled
    assert len(workers) == 2
    assert work() == [End.DONE, End.DONE]
    assert origin.children() == workers


def test_workers_that_died_idle_are_replaced_without_one(pooled):
    (origin, *workers), work = pooled
    kill(workers)
    assert work() == [End.DONE, End.DONE]
    assert len(set(origin.children()) - set(workers)) == len(origin.children()) == 1


@pytest.mark.parametrize("killed", [slice(1), slice(None)], ids=["the origin", "all"])
def test_no_job_is_lost_to_a_death_between_jobs(pooled, killed):
    family, work = pooled
    kill(family[killed])
    assert work() == [End.DONE, End.DONE]


def test_an_end_that_nobody_saw_is_our_fault_and_no_crash_of_a_library(tmp_path):
    before = set(psutil.Process().children())
    with Session(Settings()) as session:
        worker = session.pool._take(reader_role(session))
        (origin,) = set(psutil.Process().children()) - before
        kill([origin, *origin.children()])
        assert worker.perform(call(workers.onnx.graphs.warm), tmp_path, 60, 1 << 30).end is End.FAULT


def test_a_role_that_cannot_fork_is_broken(tmp_path, monkeypatch):
    monkeypatch.setattr(Origin, "_number", lambda *_: None)
    with Session(Settings()) as session:
        reply = session.pool.perform(reader_role(session), call(workers.onnx.graphs.warm), tmp_path, 60, 1 << 30)
    assert reply.end is End.BROKEN
    assert "cannot start another process" in reply.detail


def test_a_released_environment_leaves_no_pipe_open():
    gc.collect()  # or what earlier tests left may close between two counts
    with Session(Settings()) as session:
        pool, role, counts = session.pool, reader_role(session), []
        for salt in "abc":
            assert pool.canary(replace(role, salt=salt)) is None
            pool.release(role.environment)
            counts.append(psutil.Process().num_fds())
    assert len(set(counts)) == 1

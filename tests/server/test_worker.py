import threading
from concurrent.futures import CancelledError

import pytest

from clearcone.server.worker import Priority, Worker


@pytest.fixture
def busy():
    """A worker in the middle of a volume job, which goes on when the event is set."""
    worker, started, resume, events = Worker(), threading.Event(), threading.Event(), []

    def volume(progress):
        progress(0.25)
        started.set()
        resume.wait(10)
        progress(0.5)
        events.append("volume")
        return threading.get_ident()

    job = worker.submit(Priority.VOLUME, volume)
    started.wait(10)
    return worker, job, resume, events


def test_a_preview_goes_ahead_of_a_running_volume_on_the_same_thread(busy):
    worker, volume, resume, events = busy
    later = worker.submit(Priority.VOLUME, lambda _: events.append("later volume"))
    preview = worker.submit(Priority.PREVIEW, lambda _: events.append("preview") or threading.get_ident())
    assert (volume.state, volume.share_done, later.state) == ("running", 0.25, "queued")
    resume.set()
    later.future.result(10)
    assert events == ["preview", "volume", "later volume"]
    assert preview.future.result() == volume.future.result()


def test_cancelled_jobs_stop_whether_running_or_queued(busy):
    worker, volume, resume, events = busy
    worker.submit(Priority.VOLUME, lambda _: events.append("queued")).cancel()
    volume.cancel()
    resume.set()
    with pytest.raises(CancelledError):
        volume.future.result(10)
    assert worker.submit(Priority.VOLUME, lambda _: 7).future.result(10) == 7
    assert (volume.state, events) == ("cancelled", [])


def test_a_failing_preview_does_not_harm_the_volume_it_interrupts(busy):
    worker, volume, resume, _ = busy
    preview = worker.submit(Priority.PREVIEW, lambda _: 1 / 0)
    resume.set()
    volume.future.result(10)
    assert (preview.state, volume.state) == ("failed", "done")


def test_a_task_holds_up_neither_the_queue_nor_another_sessions_task():
    worker, turn, resume = Worker(), threading.Lock(), threading.Event()
    started = threading.Event()
    stuck = worker.run_beside(lambda _: started.set() or resume.wait(), turn)
    started.wait()
    waiting = worker.run_beside(lambda _: "same session", turn)
    assert worker.submit(Priority.VOLUME, lambda _: "volume").future.result() == "volume"
    assert worker.run_beside(lambda _: "other session", threading.Lock()).future.result() == "other session"
    assert (stuck.state, waiting.state) == ("running", "queued")
    resume.set()
    assert waiting.future.result() == "same session"

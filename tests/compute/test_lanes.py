import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
import torch

from clearcone.compute.lanes import in_lanes, lanes

CPU = torch.device("cpu")


def test_a_lane_has_one_core_and_other_threads_keep_theirs(two_cores):
    usual = torch.get_num_threads()
    with lanes(2) as pool, ThreadPoolExecutor(1) as other:
        assert set(pool.map(lambda _: torch.get_num_threads(), range(20))) == {1}
        assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == usual


@pytest.fixture
def two_cores():
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(usual)


def test_items_run_side_by_side_keep_their_order_and_start_no_lanes_of_their_own(two_cores):
    both, shares = threading.Barrier(2, timeout=60), []

    def work(item):
        both.wait()
        return item, set(in_lanes(lambda _: threading.get_ident(), [1, 2], CPU)) == {threading.get_ident()}

    assert in_lanes(work, range(4), CPU, shares.append) == [(item, True) for item in range(4)]
    assert shares == [0, 0.25, 0.5, 0.75, 1]


def test_cancelling_begins_no_further_item(two_cores):
    begun = []

    def work(item):
        begun.append(item)
        torch.rand(300, 300).inverse()

    def cancel(share):
        if share:
            raise CancelledError

    with pytest.raises(CancelledError):
        in_lanes(work, range(2000), CPU, cancel)
    assert 0 < len(begun) < 2000

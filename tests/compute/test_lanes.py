from concurrent.futures import ThreadPoolExecutor

import torch

from clearcone.compute.lanes import lanes


def test_a_lane_has_one_core_and_other_threads_keep_theirs():
    usual = torch.get_num_threads()
    with lanes(2) as pool, ThreadPoolExecutor(1) as other:
        assert set(pool.map(lambda _: torch.get_num_threads(), range(20))) == {1}
        assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == usual

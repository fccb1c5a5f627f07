from helpers import torchrun


def test_two_processes_average_their_gradients(tmp_path):
    script = tmp_path / "average.py"
    script.write_text(
        "import torch\nfrom clearcone.compute.process_group import join_process_group\n"
        "with join_process_group('cpu') as processes:\n"
        "    parts = [torch.full((2, 1), 2.0 * processes.rank), torch.tensor([10.0 * processes.rank])]\n"
        "    processes.average(parts)\n    print([part.tolist() for part in parts])\n"
    )
    assert torchrun(script).count("[[[1.0], [1.0]], [5.0]]") == 2

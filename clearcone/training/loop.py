"""The one training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from clearcone.compute.device import mixed_precision
from clearcone.compute.process_group import ProcessGroup
from clearcone.progress import Progress
from clearcone.training.config import Schedule
from clearcone.training.recipes.recipe import Recipe
from clearcone.training.state import TrainingState

Report = Callable[[dict[str, float]], None]


def fit(
    state: TrainingState,
    recipe: Recipe,
    processes: ProcessGroup,
    *,
    steps: int,
    checkpoint: Path,
    progress: Progress,
    report: Report,
) -> None:
    """Train until the steps or the minutes are used up, from wherever `state` stands."""
    schedule, record = state.config.schedule, state.record
    torch.manual_seed(hash((schedule.seed, processes.rank, record.step)))  # each process, and a resumed run, draws anew
    torch.backends.cudnn.benchmark = True  # every step has the same shapes
    began, processor_began = time.monotonic() - record.seconds, time.process_time() - record.processor_seconds
    saved_seconds = record.seconds
    recent: dict[str, list[torch.Tensor]] = defaultdict(list)

    def share_done() -> float:
        return min(1.0, max(record.step / steps, record.seconds / 60 / schedule.minutes if schedule.minutes else 0))

    def validate() -> None:
        row: dict[str, float] = {"step": record.step, "seconds": round(record.seconds)}
        row["processor_seconds"] = round(record.processor_seconds)
        row |= {name: torch.stack(values).mean().item() for name, values in recent.items()}
        recent.clear()
        state.check_is_finite()
        if processes.is_leader:
            record.history.append(row | recipe.validate(state.average))
            report(record.history[-1])

    if not record.step:
        validate()
    while (done := share_done()) < 1:
        for name, value in _learn(state, recipe, processes, learning_rate(schedule, record.step, done)).items():
            recent[name].append(value)
        record.step += 1
        record.seconds = processes.agree(time.monotonic() - began)
        record.processor_seconds = time.process_time() - processor_began
        if int(share_done() * schedule.validations) > int(done * schedule.validations):
            validate()
        if processes.is_leader and record.seconds - saved_seconds >= schedule.checkpoint_seconds:
            state.save(checkpoint)
            saved_seconds = record.seconds
        progress(share_done())


def learning_rate(schedule: Schedule, step: int, share_done: float) -> float:
    """A linear warm-up, then cosine annealing."""
    height = (1 + math.cos(math.pi * share_done)) / 2
    rate = schedule.final_learning_rate + height * (schedule.learning_rate - schedule.final_learning_rate)
    return rate * min(1, (step + 1) / (schedule.warm_up_steps + 1))


def _learn(state: TrainingState, recipe: Recipe, processes: ProcessGroup, rate: float) -> dict[str, torch.Tensor]:
    schedule = state.config.schedule
    batch = recipe.draw_batch()
    with mixed_precision(processes.device):
        losses = recipe.losses(state.network, batch)
    goals = {"critic": losses.critic} if losses.critic is not None else {}
    goals["network"] = torch.stack(list(losses.terms.values())).sum()
    for name, goal in goals.items():  # both from one forward pass, each into its own player
        state.optimisers[name].zero_grad()
        goal.backward(inputs=state.learning[name], retain_graph=name == "critic")
    for name, optimiser in state.optimisers.items():
        parameters = state.learning[name]
        processes.average([parameter.grad for parameter in parameters if parameter.grad is not None])
        nn.utils.clip_grad_norm_(parameters, schedule.gradient_clip)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["rate_ratio"]
        optimiser.step()
    memory_steps = min(schedule.average_steps, 1 + state.record.step / 10)
    with torch.no_grad():
        torch._foreach_lerp_(list(state.average.parameters()), list(state.network.parameters()), 1 / memory_steps)
    return {name: value.detach() for name, value in (losses.terms | goals | losses.notes).items()}


def format_row(row: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.5g}" for name, value in row.items())

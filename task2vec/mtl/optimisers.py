"""AdamW with a learning rate for each part, and as many states as the schedule asks for."""

import math
from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from task2vec.mtl.config import TrainOptions
from task2vec.mtl.network import Network
from task2vec.mtl.settings import Settings

# A log-variance may have to travel many units, and its gradient shrinks a thousandfold on the
# way: it needs long steps and a short memory.
_WEIGHTING_RATE = 0.05
_WEIGHTING_BETAS = (0.9, 0.9)
_BETAS = (0.9, 0.999)


def rate_factor(step: int, steps: int, options: TrainOptions) -> float:
    """Return the share of the full learning rates: a linear rise, then the decay."""
    rising = math.ceil(options.warmup * steps)
    if step < rising:
        return (step + 1) / rising
    done = (step - rising) / max(steps - rising, 1)
    return {"cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done, "none": 1}[
        options.decay
    ]


class Optimisers:
    """Steps the weights that have a gradient; the others stay bit for bit as they are.

    It calls torch's function, since torch's class spends seconds on importing the compiler.

    Attributes:
        groups: the parameters by their rate, weight decay and betas.
        states: ``states[number][parameter]`` holds Adam's step count and moments.
    """

    def __init__(
        self, network: Network, weighting: nn.Module, settings: Settings, weight_decay: float
    ) -> None:
        groups = defaultdict(list)
        rates = [settings.learning_rate, *settings.head_learning_rates]
        for part, rate in zip([network.trunk, *network.heads], rates, strict=True):
            for name, parameter in part.named_parameters():
                decays = parameter.ndim > 1 and name.endswith("weight")
                if parameter.requires_grad:
                    groups[rate, weight_decay if decays else 0.0, _BETAS].append(parameter)
        for parameter in weighting.parameters():
            groups[_WEIGHTING_RATE, 0.0, _WEIGHTING_BETAS].append(parameter)
        self.groups = dict(groups)
        self.states: dict[int, dict[Tensor, dict[str, Tensor]]] = defaultdict(dict)
        self.parameters: list[Tensor] = [p for group in groups.values() for p in group]

    @torch.no_grad()
    def step(self, number: int, factor: float) -> None:
        """Step with the Adam state ``number``, at ``factor`` times the rates; clear gradients."""
        for (rate, decay, betas), group in self.groups.items():
            moving = [parameter for parameter in group if parameter.grad is not None]
            states = [self._state(number, parameter) for parameter in moving]
            adamw(
                moving,
                [parameter.grad for parameter in group if parameter.grad is not None],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [state["step"] for state in states],
                fused=True,
                amsgrad=False,
                beta1=betas[0],
                beta2=betas[1],
                lr=rate * factor,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Tensor]:
        """Return every state as plain tensors, named ``STATE.PARAMETER.KEY``."""
        return {
            f"{number}.{index}.{key}": value
            for number, states in self.states.items()
            for index, parameter in enumerate(self.parameters)
            for key, value in states.get(parameter, {}).items()
        }

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """Restore what ``state_dict`` returned."""
        for name, value in tensors.items():
            number, index, key = name.split(".")
            self._state(int(number), self.parameters[int(index)])[key].copy_(value)

    def _state(self, number: int, parameter: Tensor) -> dict[str, Tensor]:
        states = self.states[number]
        if parameter not in states:
            # The fused kernel walks a weight and its moments in step: their layouts must agree.
            states[parameter] = {
                "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        return states[parameter]

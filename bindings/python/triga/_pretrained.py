"""The only module that imports LeRobot."""

from typing import Any, NoReturn

from lerobot.policies import PreTrainedPolicy  # type: ignore[import-not-found]

from triga._native import Error
from triga.policy import Policy, PolicyConfig


class TrigaPolicy(PreTrainedPolicy):  # type: ignore[misc]
    """A Policy, for code that checks the class. It has no parameters."""

    config_class = PolicyConfig
    name = "triga"

    def __init__(self, policy: Policy) -> None:
        super(PreTrainedPolicy, self).__init__()  # its own takes only LeRobot's configs
        self.policy = policy
        self.config = policy.config

    def select_action(self, batch: Any, **options: Any) -> Any:
        return self.policy.select_action(batch, **options)

    def predict_action_chunk(self, batch: Any, **options: Any) -> Any:
        return self.policy.predict_action_chunk(batch, **options)

    def reset(self) -> None:
        self.policy.reset()

    def drop_queued_actions(self) -> None:
        self.policy.drop_queued_actions()

    def count_queued_actions(self) -> int:
        return self.policy.count_queued_actions()

    def forward(self, *_: Any) -> NoReturn:
        raise Error("a triga.Policy cannot be trained", "unsupported")

    get_optim_params = forward

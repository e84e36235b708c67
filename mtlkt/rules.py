"""How an episode ends."""

import msgspec

from mtlkt.errors import MtlktError


class EpisodeRules(msgspec.Struct, frozen=True):
    """A state and the models that read it must share these."""

    mastery_streak: int = 3  # Problems right in a row.
    wheelspin_problems: int = 10  # Problems done without that.
    absence_days: float = 7.0

    def __post_init__(self) -> None:
        if not 1 <= self.mastery_streak <= self.wheelspin_problems <= 1000:
            raise MtlktError("episodes need 1 <= mastery streak <= wheel-spin problems <= 1000")
        if not 0 < self.absence_days <= 3650:
            raise MtlktError("the days of absence must be above 0 and at most 3650")

    @property
    def absence_seconds(self) -> float:
        return self.absence_days * 86_400

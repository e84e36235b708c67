"""Which worker gets which partition. Faust's own choice knows nothing of their folders, and can swap two workers'."""

from collections import Counter
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from faust.assignor.client_assignment import ClientAssignment, ClientMetadata
from faust.assignor.partition_assignor import PartitionAssignor


class Claim(NamedTuple):
    open: Set[int]
    assigned: Set[int]  # Its last assignment, even from before a restart. Its folder should have these.


def share_out(partitions: int, claims: Mapping[str, Claim]) -> dict[str, list[int]]:
    """Evenly. A worker keeps what it has open as far as it can, and first gives up what another's folder has."""
    members = sorted(claims, key=lambda member: (*map(len, claims[member]), member))  # The last get the odd ones.
    quotas = {member: (partitions + place) // len(members) for place, member in enumerate(members)}
    holders = Counter(number for claim in claims.values() for number in {*claim.open, *claim.assigned})
    free, shares = set(range(partitions)), {member: list[int]() for member in members}
    for choice in range(len(Claim._fields) + 1):
        for member, share in shares.items():
            wanted = free.intersection((*claims[member], free)[choice])
            share += sorted(wanted, key=lambda number: (holders[number], number))[: quotas[member] - len(share)]
            free.difference_update(share)
    return shares


class Assignor(PartitionAssignor):
    """A claim travels in Faust's own metadata, whose standbys we do not otherwise use."""

    app: Any

    @property
    def _topic(self) -> str:
        return self.app.engine.topics.settings.topic("actions")

    @property
    def _note(self) -> Path:
        return self.app.engine.folder / "assigned"

    @property
    def _metadata(self) -> ClientMetadata:
        metadata, held, others = super()._metadata, list(self.app.engine.partitions), set()
        with suppress(OSError, ValueError):  # It is only a hint.
            others = set(map(int, self._note.read_text().split())).difference(held)
        metadata.assignment = ClientAssignment(actives={self._topic: held}, standbys={self._topic: list(others)})
        return metadata

    def on_assignment(self, assignment: Any) -> None:
        super().on_assignment(assignment)
        with suppress(OSError):
            self._note.write_text(" ".join(str(tp.partition) for tp in self.assigned_actives()))

    def _perform_assignment(self, cluster: Any, member_metadata: Any) -> Any:
        topic, claims = self._topic, {}
        clients = {member: self._get_client_metadata(each) for member, each in member_metadata.items()}
        self._update_member_urls(clients)
        for member, client in clients.items():
            held = set(client.assignment.actives.get(topic, ()))
            claims[member] = Claim(held, held.union(client.assignment.standbys.get(topic, ())))
        shares = share_out(len(cluster.partitions_for_topic(topic) or ()), claims)
        given = {member: ClientAssignment(actives={topic: share}, standbys={}) for member, share in shares.items()}
        return self._protocol_assignments(given, {}, self._get_external_topic_distribution(given), {topic: 0})

"""Making the topics, and checking what the worker relies on. Administration is kafka-python's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from mtlkt.errors import MtlktError
from streams.kafka.settings import KafkaSettings, Topic

DEFAULT_PARTITIONS = 12
MAX_BATCH_BYTES = 1_000_000
DAY_MS = 86_400_000

# With these, a deleted row's bytes are gone within a week, however quiet the topic is.
_COMPACTED = {"cleanup.policy": "compact", "max.compaction.lag.ms": 2 * DAY_MS, "delete.retention.ms": 2 * DAY_MS}
# A restore reads all that is not yet compacted, and the open segment never is.
_TABLE = {**_COMPACTED, "segment.bytes": 64 << 20, "min.cleanable.dirty.ratio": 0.3}
CONFIGS: dict[Topic, dict[str, Any]] = {
    "changelog": _TABLE,
    "statistics": {**_TABLE, "segment.bytes": 8 << 20},
    "log": _COMPACTED,
    "identity": _COMPACTED,
    "predictions": {},
    "alerts": {},
    "rejected": {},
    "actions": {},
}

log = logging.getLogger(__name__)
for library in ("kafka", "aiokafka"):  # They report each retry. We say once what is wrong.
    logging.getLogger(library).setLevel(logging.CRITICAL)


class _Cause(logging.Filter):
    """kafka-python reports any failure to connect as a timeout. The cause, such as a wrong password, is only logged."""

    error: Exception | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        for error in record.args or ():
            # A broker hangs up as it refuses a password, and some attempts see only that.
            is_refusal = isinstance(error, errors.SaslAuthenticationFailedError)
            if isinstance(error, Exception) and (is_refusal or not self.error):
                self.error = error
        return False


_connecting = _Cause()
logging.getLogger("kafka.net.manager").setLevel(logging.WARNING)
logging.getLogger("kafka.net.manager").addFilter(_connecting)


class Unreachable(MtlktError):
    """Kafka does not answer, or is not ready. That may pass."""


class Silent(Unreachable):
    """None of the given addresses let us in."""


class NoTopics(MtlktError):
    """There is none with this prefix."""


@dataclass(frozen=True)
class Topics:
    """The topics as they were found."""

    settings: KafkaSettings
    partitions: int
    ids: dict[str, str]  # A topic that is deleted and made again gets another.
    tombstone_seconds: float  # How long the changelog remembers that a row was deleted.


@contextmanager
def explained(settings: KafkaSettings, unreachable: type[Unreachable] = Unreachable) -> Iterator[None]:
    """Turn kafka-python's errors into one line."""
    _connecting.error = None
    try:
        yield
    except errors.KafkaError as raised:
        error = raised
        if isinstance(error, errors.KafkaTimeoutError) and isinstance(_connecting.error, errors.KafkaError):
            error = _connecting.error
        place, cause = f"Kafka at {settings.servers}", " ".join(str(error).split())
        if settings.user and "socket disconnected" in cause:  # kafka-python drops a reply that comes with a hang-up.
            cause = "it hung up, as it does when authentication fails: check --kafka-user and MTLKT_KAFKA_PASSWORD"
        if isinstance(error, errors.KafkaTimeoutError | errors.KafkaConnectionError) or error.retriable:
            raise unreachable(
                f"cannot reach {place} with {settings.protocol}: check that it runs, its address and the --kafka-* "
                f"options ({cause})"
            ) from None
        raise MtlktError(f"{place} refused: {cause}") from None


def blocking_client(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for kafka-python's clients."""
    return {**settings.client, "bootstrap_timeout_ms": 5_000, "reconnect_backoff_max_ms": 1_000}


@contextmanager
def administering(settings: KafkaSettings) -> Iterator[KafkaAdminClient]:
    with explained(settings, Silent):
        admin = KafkaAdminClient(**blocking_client(settings))
    with explained(settings), admin:
        yield admin


def open_topics(settings: KafkaSettings, *, create: bool = True) -> Topics:
    """Make the topics that are missing, and refuse any that would lose state. Without `create`, some must exist."""
    names = {settings.topic(topic): topic for topic in CONFIGS}
    with administering(settings) as admin:
        if missing := names.keys() - admin.list_topics():
            if not create and len(missing) == len(names):
                raise NoTopics(f"Kafka at {settings.servers} has no topics {settings.prefix}.*: check --prefix")
            _create(admin, settings, [topic for name, topic in names.items() if name in missing])
        found = {names[topic["name"]]: topic for topic in _describe(admin, list(names))}
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        described = admin.describe_configs(resources, config_filter="all")["topic"]
    configs = {names[name]: {key: entry["value"] for key, entry in each.items()} for name, each in described.items()}
    partitions = len(found["changelog"]["partitions"])
    if settings.partitions not in (None, partitions):
        raise MtlktError(
            f"the topics {settings.prefix}.* have {partitions} partitions, not {settings.partitions}: leave out "
            "--partitions, or `mtlkt rebuild` into topics with another --prefix"
        )
    for topic in CONFIGS:
        if topic != "identity":
            require_partitions(settings.topic(topic), len(found[topic]["partitions"]), partitions)
        _check_config(settings, topic, configs[topic])
    ids = {str(topic): str(found[topic]["topic_id"]) for topic in CONFIGS}
    return Topics(settings, partitions, ids, int(configs["changelog"]["delete.retention.ms"]) / 1000)


def require_partitions(name: str, found: int, expected: int) -> None:
    if found != expected:
        raise MtlktError(
            f"{name} has {found} partitions, and the state has {expected}: students would move without their state. "
            "Make topics with another --prefix from the log, with `mtlkt rebuild`"
        )


def _create(admin: KafkaAdminClient, settings: KafkaSettings, missing: list[Topic]) -> None:
    replication = settings.replication or min(3, len(admin.describe_cluster()["brokers"]))
    if replication == 1 and not settings.replication:
        log.warning("Kafka has one broker, so the topics %s.* have no copy on another disk", settings.prefix)
    present = [settings.topic(topic) for topic in CONFIGS if topic not in (*missing, "identity")]
    partitions = settings.partitions or DEFAULT_PARTITIONS
    if present:
        partitions = len(_describe(admin, present[:1])[0]["partitions"])
    safe = {
        "min.insync.replicas": min(2, replication),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": 1 << 20,
        "message.timestamp.type": "LogAppendTime",  # By a producer's clock, a backfill could expire at once.
    }
    new = {
        settings.topic(topic): {
            "num_partitions": 1 if topic == "identity" else partitions,
            "replication_factor": replication,
            "configs": {key: str(value) for key, value in {**safe, **CONFIGS[topic]}.items()},
        }
        for topic in missing
    }
    for result in admin.create_topics(new, raise_errors=False)["topics"]:
        # Another worker may have been quicker.
        if result["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
            raise MtlktError(f"cannot create the topic {result['name']}: {result['error_message']}")


def _describe(admin: KafkaAdminClient, names: list[str]) -> list[dict[str, Any]]:
    with suppress(errors.KafkaTimeoutError):  # A partition with no leader has its place in the answer all the same.
        admin.wait_for_topics(names, timeout_ms=5_000)
    topics = admin.describe_topics(names)
    for topic in topics:
        if topic["error_code"]:
            raise errors.for_code(topic["error_code"])(topic["name"])
    return topics


def _check_config(settings: KafkaSettings, topic: Topic, config: dict[str, str]) -> None:
    def refuse(key: str, wanted: object, harm: str) -> MtlktError:
        return MtlktError(
            f"{settings.topic(topic)} has {key}={config[key]}, so {harm}: set {key}={wanted} with kafka-configs.sh"
        )

    if CONFIGS[topic].get("cleanup.policy") == "compact":
        if config["cleanup.policy"] != "compact":
            raise refuse("cleanup.policy", "compact", "its rows would expire")
        if config.get("unclean.leader.election.enable") == "true":
            raise refuse("unclean.leader.election.enable", "false", "a broker's failure could undo commits")
        if topic in ("changelog", "log") and int(config["max.compaction.lag.ms"]) > 5 * DAY_MS:
            log.warning("%s", refuse("max.compaction.lag.ms", 2 * DAY_MS, "an erased student may stay over a week"))
    elif "compact" in config["cleanup.policy"]:
        raise refuse("cleanup.policy", "delete", "only each student's last record would be kept")
    if int(config["max.message.bytes"]) < MAX_BATCH_BYTES:
        raise refuse("max.message.bytes", 1 << 20, "it would refuse a full batch")

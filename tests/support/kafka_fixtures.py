"""One broker for the whole test run, and topics of their own for each test."""

import secrets

import pytest


@pytest.fixture(scope="session")
def start_cluster():
    from tests.support import broker

    try:
        broker.jars()
    except broker.MissingPackages as error:
        pytest.skip(str(error))
    return broker.Cluster


@pytest.fixture(scope="session")
def cluster(start_cluster, tmp_path_factory):
    quick_cleaning = {"log.cleaner.backoff.ms": 200}
    with start_cluster(tmp_path_factory.mktemp("kafka"), properties=quick_cleaning) as running:
        yield running


@pytest.fixture
def kafka(cluster):
    """Settings for topics that do not exist yet, with two partitions."""
    from streams.kafka.settings import KafkaSettings

    settings = KafkaSettings(cluster.servers, f"test-{secrets.token_hex(4)}", partitions=2)
    yield settings
    with cluster.admin() as admin:  # Each partition that is left makes the broker's restart slower.
        if names := [name for name in admin.list_topics() if name.startswith(settings.prefix)]:
            admin.delete_topics(names)


@pytest.fixture
def new_worker(tmp_path, kafka):
    """Makes a `Worker`, not yet started, and kills it after the test."""
    from tests.support.workers import Worker

    made = []

    def make(*options, kafka=kafka, **more):
        made.append(Worker(kafka, tmp_path / f"worker-{len(made)}", *options, **more))
        return made[-1]

    yield make
    for worker in made:
        worker.kill()
        if worker.process:
            print(worker.log)

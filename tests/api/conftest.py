import secrets
from datetime import UTC, datetime

import pytest

from tests.api import services
from trainer.simulator import School, simulate


@pytest.fixture(scope="package")
def trained():
    from trainer.fitting import FitSettings, fit

    fitted = fit(simulate(School(students=150, days=30)).events, FitSettings(epochs=1))
    assert fitted.model.risk
    return fitted.model


@pytest.fixture(scope="package")
def models(trained, tmp_path_factory):
    from trainer.store import ModelStore

    store = ModelStore(tmp_path_factory.mktemp("models"))
    store.promote(store.add(trained, None, figures={}))
    return store.location


@pytest.fixture(scope="package")
def lessons():
    """Three classes, up to now. No episode is old enough to be closed."""
    return simulate(School(students=75, days=6, end=datetime.now(UTC))).events


@pytest.fixture(scope="package")
def embedded(tmp_path_factory, models, lessons):
    with services.embedded(tmp_path_factory.mktemp("embedded"), models) as service:
        service.said = service.send(lessons)
        yield service


@pytest.fixture(scope="package")
def workers(tmp_path_factory, models, lessons, cluster):
    from streams.kafka.settings import KafkaSettings

    kafka = KafkaSettings(cluster.servers, f"api-{secrets.token_hex(4)}", partitions=4)
    with services.two_workers(tmp_path_factory.mktemp("workers"), models, kafka) as service:
        service.said = service.send(lessons)
        yield service
    with cluster.admin() as admin:
        admin.delete_topics([name for name in admin.list_topics() if name.startswith(kafka.prefix)])


@pytest.fixture(params=["embedded", "workers"])
def service(request):
    """It has been sent the `lessons`, and `said` holds their predictions. Tests add students of their own."""
    return request.getfixturevalue(request.param)

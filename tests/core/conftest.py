import pytest

from mtlkt import PRIOR, Model
from tests.core.logs import messy_log
from trainer.fitting import FitSettings, fit


@pytest.fixture(scope="session")
def training_log():
    return messy_log(0, size=5000, students=60)


@pytest.fixture(scope="session")
def fitted(training_log):
    return {preset: fit(training_log, FitSettings(preset, epochs=1)) for preset in ("default", "paper")}


@pytest.fixture(scope="session")
def models(fitted):
    """Their weights are shaken, so that every input matters, however little training taught them."""
    import torch

    from mtlkt.networks.files import networks_of

    found = {"prior": PRIOR}
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        for preset, result in fitted.items():
            model = Model.from_files(preset, result.model.to_files())
            for network in networks_of(model):
                for weights in network.parameters():
                    weights += 0.05 * torch.randn_like(weights)
            found[preset] = Model.from_files(preset, model.to_files())
    return found


@pytest.fixture(params=["prior", "default", "paper"])
def model(request, models):
    return models[request.param]

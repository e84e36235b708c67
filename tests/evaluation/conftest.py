import pytest
import torch

from trainer.evaluation.baselines import dkt
from trainer.fitting import knowledge, risk, thresholds


@pytest.fixture(scope="package", autouse=True)
def brief_training():
    """These tests are of the judging, so the networks get the least training there is."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(risk, "MOST_ROWS_SEEN", 0)
        patch.setattr(knowledge, "MOST_ANSWERS_SEEN", 0)
        patch.setattr(dkt, "MOST_ANSWERS_SEEN", 0)
        patch.setattr(thresholds, "MIN_ALERTS", 3)  # The school has few validation students.
        yield
    torch.set_num_threads(threads)

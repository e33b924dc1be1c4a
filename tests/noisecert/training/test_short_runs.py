"""A short run learns, and one that has not learnt says so."""

import numpy as np
import pytest

import noisecert
from noisecert import TrainOptions
from noisecert.schemas.training_plan import plan_training
from noisecert.training.outcome import Answers
from tests.support.files import DATA, needs_zoo
from tests.support.training import DROWNED, FAST, blobs

X, Y = blobs()
TUNING = ("batch_size", "learning_rate", "warmup_epochs", "ramp_epochs", "kappa")


def planned(inputs, **fields):
    return plan_training(TrainOptions.parse(fields), np.zeros((inputs, 1)), np.arange(inputs) % 2)[0]


@pytest.mark.parametrize(
    ("inputs", "fields", "expected"),
    [
        (600, {"epochs": 3}, (16, 2e-3, 0, 3, 0.9)),
        (600, {"epochs": 20, "epsilon": 0.1}, (16, 2e-3, 0, 15, 0.5)),
        (60_000, {"epochs": 3}, (256, 2e-3, 0, 3, 0.5)),
        (600, {"epochs": 3, "method": "standard"}, (16, 2e-3, 0, 1, 0.5)),
        (600, {}, (512, 5e-4, 5, 45, 0.5)),
        (600, {"epochs": 50}, (512, 5e-4, 5, 45, 0.5)),
        (60_000, {"epochs": 20}, (512, 5e-4, 1, 9, 0.5)),
        (600, {"epochs": 3, "batch_size": 512}, (512, 5e-4, 0, 1, 0.5)),
        (600, {"epochs": 3, "learning_rate": 0.1}, (512, 0.1, 0, 1, 0.5)),
        (600, {"epochs": 3, "ramp_epochs": 1}, (512, 5e-4, 0, 1, 0.5)),
    ],
)
def test_only_a_short_run_that_was_not_tuned_gets_other_defaults(inputs, fields, expected):
    plan = planned(inputs, **fields)
    assert tuple(getattr(plan.options, name) for name in TUNING) == expected
    assert any("short run" in note for note in plan.notes) == (expected[0] != 512)


@needs_zoo
def test_three_epochs_on_600_digits_learn():
    with np.load(DATA / "mnist_test.npz") as arrays:
        x, y = arrays["x"][:900] / 255, arrays["y"][:900]
    trained = noisecert.train(x[:600], y[:600], validation=(x[600:620], y[600:620]), epochs=3)
    assert (np.mean(trained.model.predict(x[600:]) == y[600:]) > 0.6, trained.warning) == (True, None)


def test_a_short_default_run_learns_where_the_papers_settings_warn(caplog):
    short = noisecert.train(X, Y, epochs=3, hidden=[16, 16], epsilon=0.1)
    assert (short.history[-1].clean_accuracy, short.warning, caplog.messages) == (1, None, [])
    paper = noisecert.train(X, Y, epochs=3, hidden=[16, 16], epsilon=0.1, batch_size=512)
    assert "only 3 steps, so raise epochs. If you leave out batch_size," in paper.warning


def test_a_constant_model_is_named_in_the_result_the_notes_and_the_log(caplog):
    trained = noisecert.train(X, Y, **DROWNED)
    (answer,) = set(trained.model.predict(X))
    assert f"answers class {answer} for all 300 training inputs" in trained.warning
    assert "lower epsilon from 50" in trained.warning
    assert caplog.messages == trained.notes[-1:] == [trained.warning]


@pytest.mark.parametrize(
    ("classes", "right", "is_poor"), [(10, 20, True), (10, 30, False), (2, 58, True), (2, 62, False), (100, 5, False)]
)
def test_a_model_is_poor_when_it_is_near_guessing(classes, right, is_poor):
    labels = np.arange(100) % classes
    assert Answers(np.where(np.arange(100) < right, labels, (labels + 1) % classes), labels).is_poor == is_poor


def test_a_high_accuracy_is_poor_where_one_class_is_as_common():
    assert Answers((np.arange(100) < 7).astype(int), (np.arange(100) < 3).astype(int)).is_poor


def test_validation_inputs_that_fare_no_better_than_a_guess_are_named_but_one_class_of_them_is_not():
    warning = noisecert.train(X, Y, validation=(X, (Y + 1) % 3), **FAST).warning
    assert "gets 0% right of the 300 validation inputs" in warning
    assert "100% of the training inputs" in warning
    mostly_right = np.vstack([X[Y == 0], X[1:2]])
    assert noisecert.train(X, Y, validation=(mostly_right, np.zeros(101)), **FAST).warning is None


@pytest.mark.parametrize(("validation", "counts"), [(None, (1200, 0, 1000)), (blobs(60, seed=1), (1200, 60, 60))])
def test_an_epoch_says_what_its_figures_are_for(validation, counts):
    (at,) = noisecert.train(*blobs(1200), validation=validation, **FAST | {"epochs": 1, "batch_size": 600}).history
    assert (at.training_inputs, at.validation_inputs, at.measured_inputs) == counts
    assert (at.epsilon, at.test_epsilon, at.test_q) == (0, pytest.approx(0.3), 0.01)


def test_a_short_run_resumes_with_the_defaults_that_it_began_with(tmp_path):
    def interrupt(epoch):
        raise InterruptedError

    asked, x, y = {"epochs": 4, "hidden": [4], "checkpoint": tmp_path / "checkpoint"}, X[:48], Y[:48]
    with pytest.raises(InterruptedError):
        noisecert.train(x, y, progress=interrupt, **asked)
    with pytest.raises(noisecert.InvalidRequestError, match="batch_size"):
        noisecert.train(x, y, batch_size=512, **asked)
    assert noisecert.train(x, y, **asked).onnx == noisecert.train(x, y, epochs=4, hidden=[4]).onnx
    longer = noisecert.train(x, y, **asked | {"epochs": 5}).history
    assert [at.epsilon for at in longer[2:]] == [0.4] * 3

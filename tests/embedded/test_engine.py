import pytest
from msgspec.structs import replace

from mtlkt import EpisodeRules, MtlktError, keys
from streams.embedded.log_source import EmbeddedLog
from streams.embedded.state import State
from streams.identity import Identity
from streams.log_records import decode_log_record
from tests.embedded.shared import NOW, answer, engine_in, in_parts, logged, school, uninterrupted


def test_restarts_change_no_prediction(tmp_path):
    events, predictions = school(), []
    for part in in_parts(events, 900):
        with engine_in(tmp_path) as engine:
            predictions += engine.track(part, NOW).predictions
    assert predictions == uninterrupted(events)
    assert [record.event for record in logged(tmp_path)] == events


def test_a_repeat_gets_its_stored_prediction_and_alerts_and_changes_nothing(tmp_path):
    events = [answer("ada", number) for number in range(3)]
    with engine_in(tmp_path) as engine:
        first = engine.track(events, NOW)
        rows = list(engine.storage.table.scan())
    with engine_in(tmp_path) as engine:
        assert engine.track(events, NOW + 60) == first
        assert list(engine.storage.table.scan()) == rows
    assert [alert.outcome for alert in first.alerts] == ["mastered"]
    assert len(logged(tmp_path)) == 3


def test_new_and_repeated_events_are_answered_in_their_places(tmp_path):
    old, new, other = answer("ada", 0), answer("ada", 1), answer("bo", 0)
    with engine_in(tmp_path) as engine:
        engine.track([old], NOW)
        answers = engine.track([new, old, other, new, old], NOW)
    places = [(prediction.student_id, prediction.sequence) for prediction in answers.predictions]
    assert places == [("ada", 2), ("ada", 1), ("bo", 1), ("ada", 2), ("ada", 1)]


def test_a_state_keeps_the_rules_with_which_it_began(tmp_path):
    with State.open(tmp_path) as state:
        state.begin(Identity(keys.STATE_FORMAT, EpisodeRules(mastery_streak=2), None))
    with engine_in(tmp_path) as engine:  # With the prior, whose own streak is 3.
        (alert,) = engine.track([answer("ada", 0), answer("ada", 1)], NOW).alerts
    assert (alert.outcome, alert.sequence) == ("mastered", 2)


def test_an_identity_of_any_size_comes_back_from_rows_that_fit_kafka():
    identity = Identity(keys.STATE_FORMAT, EpisodeRules(), bytes(range(256)) * 9000)
    rows = identity.rows()
    assert max(map(len, rows.values())) < 1_000_000 < len(identity.seed)
    assert Identity.from_rows(reversed(rows.items())) == identity


def test_a_state_of_another_format_is_refused_with_the_remedy(tmp_path):
    with engine_in(tmp_path) as engine:
        engine.storage.begin(replace(engine.storage.identity(), format=keys.STATE_FORMAT + 1))
    with pytest.raises(MtlktError, match=r"state format .* `mtlkt rebuild`"), engine_in(tmp_path):
        pass


def test_the_trainer_reads_only_what_is_new_while_the_engine_is_open(tmp_path):
    events, source = school(), EmbeddedLog(tmp_path)
    with engine_in(tmp_path) as engine:
        engine.track(events[:100], NOW)
        ((first, position),) = source.read(None)
        assert list(source.read(position)) == []
        engine.track(events[100:150], NOW)
        ((second, _),) = source.read(position)
    assert [decode_log_record(record).event for _, record in first + second] == events[:150]
    assert first[0][0] == keys.log_key(events[0].student_id, 1)

"""The store's mechanics, in a folder and on a real S3 server. It treats a model as a set of files."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import fsspec
import pytest

from mtlkt.errors import BadModel, MtlktError
from tests.support.s3 import s3_server
from trainer.store import ModelStore, Superseded

MODEL = SimpleNamespace(to_files=lambda: {"weights": b"\x01\x02", "config.json": b"{}"})
SEED = SimpleNamespace(to_bytes=lambda: b"sums")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        fsspec.filesystem("s3").mkdir("models")
        yield "s3://models"


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    root = request.getfixturevalue("bucket") if request.param == "s3" else tmp_path
    return ModelStore(f"{root}/{secrets.token_hex(4)}")


def overwrite(store, path, content):
    files, root = fsspec.url_to_fs(store.location)
    files.makedirs(f"{root}/{path}".rpartition("/")[0], exist_ok=True)
    files.pipe_file(f"{root}/{path}", content)


def promoted(store, seed=None):
    name = store.add(MODEL, seed)
    store.promote(name)
    return name


def test_an_empty_store_gives_the_prior_and_creates_nothing(store):
    assert (store.current(), store.names(), store.seed(None), store.load().name) == (None, [], None, "prior")
    assert not store.exists()


def test_a_version_is_current_only_once_promoted(store):
    name = store.add(MODEL, data={"events": 7})
    assert (store.current(), store.names()) == (None, [name])

    store.promote(name)

    other = ModelStore(store.location)
    assert other.current() == name
    assert other.card(name).data == {"events": 7}
    # printf '{}' | sha256sum
    assert other.card(name).sha256["config.json"].startswith("44136fa355b3678a1146ad16f7e8649e")


@pytest.mark.parametrize(("file", "words"), [("weights", "checksum"), ("card.json", "damaged")])
def test_a_damaged_version_is_neither_loaded_nor_promoted(store, file, words):
    good, bad = promoted(store), store.add(MODEL)
    overwrite(store, f"versions/{bad}/{file}", b"\x01\x03")

    for use in store.load, store.promote:
        with pytest.raises(BadModel, match=words):
            use(bad)
    assert store.current() == good


@pytest.mark.parametrize("name", ["20200101-000000-000000", "../current", ""])
def test_an_unknown_version_is_refused_by_name(store, name):
    with pytest.raises(BadModel, match="has no complete version"):
        store.promote(name)


def test_a_later_format_is_refused(store):
    overwrite(store, "current/0000000001.json", json.dumps({"format": 2, "version": ["a", "b"]}).encode())
    with pytest.raises(BadModel, match="has format 2"):
        store.current()


def test_rollbacks_walk_back_to_the_prior(store):
    first, second, _ = (promoted(store) for _ in range(3))

    assert [store.rollback() for _ in range(3)] == [second, first, "prior"]
    assert store.current() is None
    with pytest.raises(MtlktError, match="no version from before prior"):
        store.rollback()


def test_a_rollback_holds_against_trainers_until_a_person_ends_it(store):
    first, second = promoted(store), promoted(store)
    candidate = store.add(MODEL)
    store.rollback()
    store.prune()

    with pytest.raises(Superseded, match="rollback holds"):
        store.promote(candidate, replacing=first)
    store.release()
    store.promote(candidate, replacing=first)
    assert store.current() == candidate

    store.rollback()
    store.promote(second)
    assert (store.current(), store.pointer().held) == (second, False)


def test_of_many_trainers_that_beat_the_same_version_only_one_replaces_it(store):
    def race(name, incumbent):
        try:
            ModelStore(store.location).promote(name, replacing=incumbent)
        except Superseded:
            return None
        return name

    for _ in range(3):
        incumbent, names = store.pointer().version, [store.add(MODEL) for _ in range(6)]
        with ThreadPoolExecutor(len(names)) as pool:
            winners = list(filter(None, pool.map(race, names, [incumbent] * len(names))))
        assert winners == [store.current()]


def test_a_rollback_between_a_trainers_decision_and_its_write_still_holds(store, monkeypatch):
    first, second = promoted(store), promoted(store)
    candidate, create = store.add(MODEL), store._shelf.create

    def late(path, content):
        ModelStore(store.location).rollback()
        create(path, content)

    monkeypatch.setattr(store._shelf, "create", late)
    with pytest.raises(Superseded):
        store.promote(candidate, replacing=second)
    assert (store.current(), store.pointer().held) == (first, True)


def test_pruning_spares_the_current_the_previous_seeds_the_newest_and_work_in_progress(store):
    seeded, old, previous, current = promoted(store, SEED), promoted(store), promoted(store), promoted(store)
    refused = store.add(MODEL, seeded)
    abandoned, in_progress = "20200101-000000-000000", f"{refused[:9]}000000-000000"
    for name in abandoned, in_progress:
        overwrite(store, f"versions/{name}/weights", b"")
    newest = store.add(MODEL)

    store.prune(keep=1)

    assert set(store.names()) == {seeded, previous, current, in_progress, newest}
    assert store.pointer().earlier == (previous, seeded, "prior")
    with pytest.raises(BadModel):
        store.promote(old)


def test_a_version_that_is_about_to_be_deleted_cannot_be_promoted(store, monkeypatch):
    old, _ = store.add(MODEL), store.add(MODEL)
    with monkeypatch.context() as patch:
        patch.setattr(store._shelf, "remove", lambda path: None)  # The pruner has decided, and is slow.
        store.prune(keep=1)

    with pytest.raises(BadModel, match="pruned"):
        store.promote(old)
    store.prune()
    assert old not in store.names()


def test_old_pointers_are_pruned(tmp_path):
    store = ModelStore(tmp_path)
    names = [store.add(MODEL), store.add(MODEL)]
    for name in names * 60:
        store.promote(name)
    store.prune()
    assert len(list((tmp_path / "current").iterdir())) == 100
    assert store.current() == names[1]


def test_a_location_that_cannot_be_a_store_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MtlktError, match=r"cannot use the model store .*file"):
        ModelStore(tmp_path / "file").current()
    with pytest.raises(MtlktError, match="cannot use the model store nothing://here"):
        ModelStore("nothing://here")


def test_a_wrong_key_is_an_error_and_not_an_empty_store(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    monkeypatch.setattr(fsspec.get_filesystem_class("s3"), "cachable", False)
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    with pytest.raises(MtlktError, match="cannot use the model store"):
        ModelStore(f"{bucket}/models").current()


def test_an_empty_name_is_not_taken_for_the_working_folder():
    with pytest.raises(MtlktError, match="empty"):
        ModelStore("")

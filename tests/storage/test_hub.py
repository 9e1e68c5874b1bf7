"""The real hub client, against a stand-in for the hub on loopback."""

import hashlib
import http.server
import json
import re
import shutil
import threading
import time

import huggingface_hub.constants
import pytest

from smd_jax import InputError, Mover, PairModel
from smd_jax.storage import folders, hub

FIRST, SECOND = "1" * 40, "2" * 40


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        site = self.server
        site.asked.append(self.path)
        name, revision, file = re.fullmatch(r"/(.+?)/resolve/(.+?)/(.+)", self.path).groups()
        commit = site.revisions.get(revision, revision)
        if name != "owner/model":
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if commit not in site.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if file in site.failing and site.asked.count(self.path) > site.failing[file]:
            return self.answer(503, {})
        if not (site.commits[commit] / file).is_file():
            coded = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            return self.answer(404, {} if site.mirror else coded)
        content = (site.commits[commit] / file).read_bytes()
        tag = f'"{hashlib.sha1(content).hexdigest()}"'
        self.answer(200, {"X-Repo-Commit": commit, "ETag": tag}, content)

    do_GET = do_HEAD

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for header in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.commits, server.revisions = [], {}, {"main": FIRST, "v1": FIRST}
    server.mirror, server.failing = False, {}  # Each failing file, and the answers before it fails.
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    server.environment = {
        "HF_ENDPOINT": address,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    constants = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in constants.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.setenv("SMD_CACHE_DIR", str(tmp_path / "ours"))
    monkeypatch.chdir(tmp_path)
    for commit in (FIRST, SECOND):
        server.commits[commit] = tmp_path / commit
        with folders.write_folder(tmp_path / commit, "thing", 1, {"commit": commit}) as draft:
            folders.write_json(draft / "words.json", commit)
            (draft / "run.py").write_text("print('listed, but not data')")
        (tmp_path / commit / "other.json").write_text("[]")
    yield server
    server.shutdown()
    server.server_close()


def commit_of(name):
    return folders.read_json(hub.saved_folder(name) / "words.json")


def test_only_the_listed_data_files_are_fetched(site):
    folder = hub.saved_folder("owner/model")
    assert sorted(file.name for file in folder.iterdir()) == ["manifest.json", "words.json"]


def test_a_name_follows_the_hub_and_a_revision_does_not(site):
    assert commit_of("owner/model") == FIRST
    site.revisions["main"] = SECOND
    assert (commit_of("owner/model"), commit_of("owner/model@v1")) == (SECOND, FIRST)
    site.asked.clear()
    assert commit_of(f"owner/model@{FIRST}") == FIRST
    assert site.asked == []


def test_the_cache_serves_when_the_hub_cannot(site, monkeypatch, caplog):
    commit_of("owner/model")
    site.revisions["main"] = SECOND
    (site.commits[SECOND] / "words.json").unlink()  # An update that breaks off half-way.
    assert commit_of("owner/model") == FIRST
    assert "cached copy" in caplog.text and "404 for words.json" in caplog.text
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    site.asked.clear()
    assert commit_of("owner/model") == FIRST
    with pytest.raises(InputError, match=r"no such folder.*HF_HUB_OFFLINE"):
        commit_of("owner/other")
    assert site.asked == []


@pytest.mark.parametrize(
    ("name", "cause"), [("owner/other", "no such name"), ("owner/model@v9", "no such revision")]
)
def test_what_the_hub_lacks_is_asked_for_once(site, name, cause):
    with pytest.raises(InputError, match=f"{name}: no such folder.*{cause}"):
        hub.saved_folder(name)
    assert len(site.asked) == 1


def test_paths_never_reach_the_hub(site, tmp_path):
    (tmp_path / "owner" / "model").mkdir(parents=True)
    assert hub.saved_folder("owner/model") == "owner/model"
    for path in ("owner/modle", "model", "./a/b", "a/b/c", "a/b/", "/a/b", tmp_path / "a/b"):
        with pytest.raises(InputError, match="no such folder"):
            PairModel.load(path)
    with pytest.raises(InputError, match="A name on the hub is OWNER/NAME"):
        PairModel.load("all-MiniLM-L6-v2")
    assert site.asked == []
    assert commit_of("owner/model@main") == FIRST


@pytest.mark.parametrize("mirror", [False, True])
def test_a_published_model_is_fetched_once_at_its_revision(site, tiny_cross, mirror):
    site.mirror = mirror  # Which answers a plain 404 for an optional file.
    site.commits[SECOND], site.revisions["v2"] = tiny_cross, SECOND
    expected = PairModel.load(tiny_cross).score([("a", "b")])
    assert PairModel.load("owner/model@v2").score([("a", "b")]) == expected
    site.asked.clear()
    assert PairModel.load("owner/model@v2").score([("a", "b")]) == expected
    Mover(encoder="owner/model@v2")
    assert site.asked == []


@pytest.mark.parametrize("answers", [0, 1])
@pytest.mark.parametrize("file", ["1_Pooling/config.json", "config_sentence_transformers.json"])
def test_an_outage_is_never_taken_for_a_missing_file(
    site, tiny_encoder, tmp_path, monkeypatch, file, answers
):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # The client waits between its tries.
    site.commits[FIRST] = folder = shutil.copytree(tiny_encoder, tmp_path / "sentence")
    kinds = {"": "Transformer", "1_Pooling": "Pooling"}
    modules = [{"path": k, "type": f"sentence_transformers.models.{x}"} for k, x in kinds.items()]
    (folder / "1_Pooling").mkdir()
    for name, content in {
        "modules.json": modules,
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": False,
        },
        "config_sentence_transformers.json": {"prompts": {"q": "the "}, "default_prompt_name": "q"},
    }.items():
        (folder / name).write_text(json.dumps(content))
    site.failing[file] = answers
    with pytest.raises(InputError, match=r"could not be fetched whole.*503"):
        PairModel.load("owner/model")
    site.failing.clear()
    pairs = [("a dog", "the car")]
    assert PairModel.load("owner/model").score(pairs) == PairModel.load(folder).score(pairs)


@pytest.mark.parametrize(
    ("failing", "cause"),
    [
        ("config.json", "the hub answered 503 for config.json"),
        ("manifest.json", "the hub answered 503"),
        ("model.safetensors", "the hub answered 503 for model.safetensors"),
        (None, "the hub has no config.json or modules.json under that name"),
    ],
)
@pytest.mark.parametrize("mirror", [False, True])
def test_a_failed_fetch_names_its_cause(site, tiny_cross, tmp_path, failing, cause, mirror):
    site.commits[FIRST] = tiny_cross if failing else tmp_path / "empty"
    site.mirror, site.failing[failing] = mirror, 0
    with pytest.raises(InputError, match=rf"\({cause}\)"):
        PairModel.load("owner/model")


def test_a_static_model_needs_no_config(site, tiny_encoder, tmp_path):
    site.commits[FIRST] = folder = tmp_path / "static"
    (inner := folder / "0_StaticEmbedding").mkdir(parents=True)
    shutil.copy(tiny_encoder / "tokenizer.json", inner)
    table = folders.read_arrays(tiny_encoder / "model.safetensors")
    table = table["embeddings.word_embeddings.weight"]
    folders.write_arrays(inner / "model.safetensors", {"embedding.weight": table})
    module = {"path": inner.name, "type": "sentence_transformers.models.StaticEmbedding"}
    folders.write_json(folder / "modules.json", [module])
    pairs = [("a dog", "the car")]
    assert PairModel.load("owner/model").score(pairs) == PairModel.load(folder).score(pairs)
    site.asked.clear()
    PairModel.load("owner/model")
    assert site.asked == []


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(site, tiny_cross, tmp_path):
    site.commits[FIRST] = shutil.copytree(tiny_cross, tmp_path / "other")
    (tmp_path / "other/config.json").write_text('{"model_type": "t5"}')
    for load in (PairModel.load, lambda name: Mover(encoder=name)):
        with pytest.raises(InputError, match="owner/model is of type t5"):
            load("owner/model")
    assert not [path for path in site.asked if "safetensors" in path]


def test_a_model_scores_the_same_from_the_hub(site, fast_model, smd):
    site.commits[FIRST] = site.commits[FIRST].with_name("published")
    fast_model.save(site.commits[FIRST])
    pair = ("Where is my parcel?", "My parcel has not arrived")
    expected = fast_model.score([pair])
    printed = smd(
        "score", "--model=owner/model@v1", "--json", *pair, env=site.environment, fresh=True
    ).stdout
    assert json.loads(printed)["scores"] == pytest.approx(expected, abs=1e-6)
    assert PairModel.load("owner/model").score([pair]) == expected
    assert PairModel(init_from="owner/model").settings.seed == fast_model.settings.seed

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_engines.config import encode_config, read_config
from skerry_engines.encryption import ENCRYPTED, KEY_VARIABLE, Cipher
from skerry_engines.scrubbing import encrypt_secrets, secrets_in
from skerry_model.engine import CONFIG_FILE, EngineConfig
from tests.core.story import Story

CIPHER = Cipher(lambda: "a key")


def stored(record):
    return encrypt_secrets(json.dumps(record).encode(), CIPHER.encrypt)


@pytest.mark.parametrize(
    "record",
    [
        {"url": "ftp://ann:hunter2@archive/obs.ms"},
        {"url": "ftp://ann:a/b@hunter2:é@archive/obs.ms"},
        {"url": "https://hunter2@archive/obs.ms"},
        {"url": "zip://*::ftp://ann:hunter2@archive/obs.zip"},
        {"url": "https://archive/get?id=7&X-Amz-Signature=hunter2&format=fits"},
        {"command": ["sh", "-c", 'curl -f "ftp://ann:hunter2@archive/a" ftp://bob:hunter2@archive/b']},
        {"urls": "https://archive/a," * 3 + "https://archive/to/https://other/b?token=hunter2"},
        {"paths": {"ftp://ann:hunter2@archive/a": "archive"}},
        {"parameters": {"pw": "hunter2"}, "url": "ftp://ann:${{ parameters.pw }}@archive/a"},
        {"parameters": {"pw": "hunter2"}, "url": "${{ 'ftp://ann:' + parameters['pw'] + '@archive/a' }}"},
        {"parameters": {"pin": 271828}, "url": "https://archive/a?key=${{ parameters.pin }}"},
        {"parameters": {"a": [{"pw": "hunter2"}]}, "url": "ftp://ann:${{ item.pw }}@archive/a"},
        {
            "parameters": {"a": "hunter2"},
            "with": {"b": "${{ parameters.a }}"},
            "url": "s://u:${{ parameters.b }}@archive",
        },
        {"parameters": {"a": ["hunter2"]}, "forEach": "parameters.a", "url": "ftp://ann:${{ item }}@archive/a"},
        {"forEach": ["hunter2"], "url": "ftp://ann:${{ item }}@archive/a"},
        {"parameters": {"password": "hunter2"}, "paths": {"hunter2": "/home/hunter2", "archive": "/archive"}},
        {"result": {"secret": {"a": "hunter2"}, "password": 271828, "from": "archive"}},
        {"parameters": {"api_token": "hunter2"}, "command": ["get", "-phunter2", "archive"], "env": {"T": "hunter2"}},
        {"parameters": {"db": {"password": 271828}}, "command": ["--pw=271828", "archive"], "with": {"pin": 271828}},
        {"parameters": {"token": "hunter2"}, "url": "https://archive/hunter2/a", "why": "it gave hunter2."},
        {"items": [{"host": "archive", "password": "hunter2"}]},
    ],
)
def test_a_password_is_encrypted_and_the_rest_stays_readable(record):
    text = stored(record)
    assert b"hunter2" not in text and b"271828" not in text and b"archive" in text
    assert json.loads(CIPHER.decrypt_record(text)) == record
    assert json.loads(Cipher(lambda: "another key").decrypt_record(text)) == json.loads(text)
    assert not secrets_in(text)


@pytest.mark.parametrize("others", [0, 5000])
@pytest.mark.parametrize("secret", ["hunter2", 'hun"ter\\é', "éééé", "encrypted"])
def test_a_secret_of_another_record_is_encrypted_but_names_and_short_values_are_not(secret, others):
    known = {secret, "abc", *(f"other-{number}" for number in range(others))}
    record = {"stage": secret, "command": ["abc", f"--as={secret}"]}
    text = encrypt_secrets(json.dumps(record).encode(), CIPHER.encrypt, known)
    assert json.loads(text) == {"stage": secret, "command": ["abc", f"--as={CIPHER.encrypt(secret)}"]}
    assert encrypt_secrets(text, CIPHER.encrypt, known) is text


def test_a_record_with_no_password_needs_no_key():
    record = {"url": "https://archive:8443/get?id=7&mail=ann@example.org", "pod": {"secrets": [{"name": "archive"}]}}
    assert not secrets_in(json.dumps(record).encode())


@pytest.mark.parametrize("text", ["~encrypted-AAAA~", f"~encrypted-{'A' * 64}~", f"~encrypted-{'A' * 32}-{'B' * 16}~"])
def test_text_that_looks_encrypted_is_text(text):
    record = {"with": {"note": text, "password": f"{text}!"}}
    assert not ENCRYPTED.search(text)
    assert stored(record).count(text.encode()) == 1
    assert json.loads(CIPHER.decrypt_record(stored(record))) == record


def test_an_island_s_config_holds_no_secret_and_the_engine_reads_it_whole(tmp_path, monkeypatch):
    names = {"name": "a", "block": "a", "stage": "a", "instance": "a"}
    engine = EngineConfig(**names, attempt=1, env={"T": "hunter2"}, arguments={"flag": "-phunter2"})
    (file := tmp_path / CONFIG_FILE).parent.mkdir(exist_ok=True)
    file.write_bytes(encode_config(engine, CIPHER, {"hunter2"}))
    monkeypatch.setenv(KEY_VARIABLE, "a key")
    assert b"hunter2" not in file.read_bytes()
    assert read_config(tmp_path) == engine


_PIECES = ["ftp://", "https://", "::", ":", "@", "?", "&", "token=", "a", "7", " ", "/", '"', "\\", "é", "${{ x.a }}"]
_TEXTS = st.lists(st.sampled_from(_PIECES)).map("".join)
_KEYS = st.sampled_from(["parameters", "env", "a", "password"]) | _TEXTS


@given(st.recursive(_TEXTS | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner)))
def test_any_record_comes_back_exactly_however_often_it_is_stored(record):
    again = encrypt_secrets(stored(record), CIPHER.encrypt)
    assert json.dumps(json.loads(CIPHER.decrypt_record(again))) == json.dumps(record)


def test_a_snapshot_compresses_no_iteration_that_holds_a_secret():
    def archived(parameter):
        story = Story(f"""
            parameters: {{{parameter}: hunter2}}
            stages:
            - name: cycle
              loop: {{maxIterations: 99}}
              stages: [{{name: a, env: {{T: "${{{{ parameters.{parameter} }}}}"}}}}]
        """)
        for number in range(50):
            story.finish(f"a.{number}")
        story.state.archive()
        return story.state.archived

    assert archived("plain") > 0
    assert archived("token") == 0

"""Lineage stays small, and no secret reaches it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_engines.scrubbing import scrub, without_secrets
from skerry_model.events import Exit
from skerry_model.product import ProductEntry
from tests.core.story import Story


def entry_of(story):
    (launch,) = story.running.values()
    return ProductEntry.model_validate(launch.engine.arguments["entry"])


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("https://ada:p@ss/w?rd@host:8/a?sig=x y#z", "https://host:8/a"),
        ("https://TOKEN@host/a", "https://host/a"),
        ("zip://obs.ms::sftp://ada:pw@host/a.zip", "zip://obs.ms::sftp://ada@host/a.zip"),
        ("simplecache::s3://bucket/a?versionId=1", "simplecache::s3://bucket/a"),
        ("curl 'https://a:b@host/x?k=v' -o f?le; echo a@b", "curl 'https://host/x' -o f?le; echo a@b"),
        ("${{ parameters.base }}/x?sig=${{ parameters.sig }}", "${{ parameters.base }}/x"),
        ("ls ${{ index }}/?.fits", None),
        ("https://host/${{ index > 1 ? 'a' : 'b' }}", None),
        ("https://[::1]:8080/a@b", None),
        ("abfs://container@account/a", None),
        ("file:///what?/a", None),
        ("registry.example/clean@sha256:00", None),
    ],
)
def test_urls_lose_their_secrets_and_nothing_else(text, clean):
    assert without_secrets(text) == (clean or text)


@given(st.sampled_from(["https", "ftp", "zip://a::s3"]), *[st.text("ab1 @:?#&=%'/", max_size=8)] * 2)
def test_no_password_or_query_survives(scheme, password, query):
    password = password.replace("://", "")
    assert "QQ" not in without_secrets(f"{scheme}://ada:QQ{password}QQ@host/a?QQ{query.replace('@', '')}QQ")


def test_settings_that_make_up_a_secret_are_hidden():
    spec = {
        "parameters": {"pin": 73519, "joined": "tulip-tree", "size": 256, "max_tokens": "5"},
        "templates": {"get": {"inputs": {"a": {"url": "ftp://ada:${{ parameters.word }}@host/a"}}}},
        "stages": [
            {"use": "get", "with": {"word": "${{ parameters.pin }}"}, "env": {"AWS_SECRET_ACCESS_KEY": "orchid"}},
            {"inputs": {"a": {"url": "${{ parameters.base + '?key=' + parameters.joined }}"}}},
            {"inputs": {"a": {"url": "${{ parameters.base + '?foxglove' }}"}}},
        ],
    }
    clean = scrub(spec, ["https://host/a?key=tulip-tree", "https://host/a?foxglove"])
    assert clean["parameters"] == {"pin": "…", "joined": "…", "size": 256, "max_tokens": "5"}
    assert not any(secret in json.dumps(clean) for secret in ("73519", "tulip", "orchid", "foxglove"))


def test_nested_secrets_and_their_copies_are_hidden_but_a_query_s_plain_words_are_not():
    spec = {
        "parameters": {"db": [{"user": "ada", "password": "tulip"}], "format": "fits"},
        "stages": [{"command": ["get", "-ptulip", "a.fits"]}],
    }
    assert scrub(spec, ["https://host/a?format=fits"]) == {
        "parameters": {"db": [{"user": "ada", "password": "…"}], "format": "…"},
        "stages": [{"command": ["get", "-p…", "a.fits"]}],
    }


def test_a_signed_url_is_in_the_lineage_without_its_signature():
    story = Story("""
        parameters: {night: "https://ada:tulip@host/night.ms?sig=orchid"}
        stages: [{name: a, inputs: {i: {url: "${{ parameters.night }}"}}, outputs: {o: {product: true}}}]
    """)
    story.end(*story.running, Exit(code=0, result={"digest": "sha256:11"}))
    story.end("a", Exit(code=0, image="sha256:22"))
    entry = entry_of(story)
    assert not any(secret in entry.model_dump_json() for secret in ("tulip", "orchid"))
    assert [(each.url, each.digest) for each in entry.provenance.inputs] == [("https://host/night.ms", "sha256:11")]
    assert entry.provenance.stages[0].images == ["sha256:22"]


def test_lineage_follows_loops_and_queues_and_is_summarised():
    story = Story("""
        queues: {q: {}}
        stages:
        - name: cycle
          loop: {maxIterations: 2}
          stages:
          - {name: grid, forEach: range(500), inputs: {m: {from: clean.m, previous: true}}, outputs: {o: {}}}
          - {name: clean, inputs: {o: {from: grid.o}}, outputs: {m: {}}}
        - {name: tell, publishes: [q], inputs: {m: {from: clean.m}}}
        - {name: hear, subscribes: [q], outputs: {o: {product: true}}}
    """)
    while (name := next(iter(story.running))) != "deliver~hear.o":
        story.finish(name)
    assert [(each.stage, each.instances, each.places) for each in entry_of(story).provenance.stages] == [
        ("grid", 1000, ["0.0-499", "1.0-499"]),
        ("clean", 2, ["0-1"]),
        ("tell", 1, []),
        ("hear", 1, []),
    ]

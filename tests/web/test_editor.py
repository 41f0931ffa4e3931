"""Composing a block, in Chromium."""

from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.cli.project import manifest

DRAFT = """
# Kept as it is.
stages:
  - name:   read   # oddly spaced
    inputs: {words: {url: words.txt}}
    command: [sh, -c, 'cp in/words/words.txt out/text/']
"""


def add_stage(page, name, command):
    page.get_by_label("Stage's name").fill(name)
    page.get_by_label("Command").fill(command)
    page.get_by_label("Command").press("Enter")
    expect(page.get_by_role("img", name=name)).to_be_visible()


def click_node(page, stage, **options):
    """The graph is a canvas, so the library is asked where it drew the node."""
    find = "(canvas, stage) => canvas._cyreg.cy.nodes(`[stage='${stage}']`).renderedPosition()"
    page.locator(".canvas").click(position=page.locator(".canvas").evaluate(find, stage), **options)


def test_a_block_is_composed_and_submitted(site, page, photograph):
    (site.folder / "words.txt").write_text("from the folder\n")
    draft = manifest(DRAFT, "composed")
    page.get_by_role("link", name="Editor").click()
    source, problems = page.get_by_label("Manifest"), page.get_by_label("Problems")
    source.fill(draft.replace("command", "comand"))
    expect(problems).to_contain_text("Line 9 unknown field 'comand'")
    expect(page.get_by_role("button", name="Submit")).to_be_disabled()
    source.fill(draft)
    expect(problems).to_have_text("Valid")

    add_stage(page, "shout", "tr a-z A-Z < in/text/words.txt")
    page.get_by_label("To stage").select_option("shout")
    page.get_by_label("Output to pass").fill("text")
    page.get_by_role("button", name="Link").click()
    page.get_by_label("Output to pass").clear()
    add_stage(page, "sign", "true")
    click_node(page, "shout")
    click_node(page, "sign", modifiers=["Shift"])
    expect(source).to_have_value(
        draft
        + "      outputs: {text: {}}\n"
        + "    - name: shout\n"
        + '      command: [sh, -c, "tr a-z A-Z < in/text/words.txt"]\n'
        + "      inputs: {text: {from: read.text}}\n"
        + "    - name: sign\n"
        + '      command: [sh, -c, "true"]\n'
        + "      after: [shout]\n"
    )
    photograph("editor")

    page.get_by_role("button", name="Submit").click()
    expect(page.locator("h1 + .phase")).to_have_text("Succeeded")
    assert [part.content for part in site.client.logs("composed", "shout")] == [b"FROM THE FOLDER\n"]
    assert list(site.folder.glob(".skerry-*")) == []

    page.get_by_role("link", name="Editor").click()
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("dialog", name="Replace composed?")).to_be_visible()


def test_an_opened_file_is_drawn_with_its_loop(page, photograph):
    page.goto("/#/editor")
    page.locator("input[type=file]").set_input_files(Path(__file__).parents[2] / "examples" / "imaging.yaml")
    expect(page.get_by_role("img", name="cycle ↻")).to_be_visible()
    photograph("imaging")


def test_an_opened_file_keeps_its_accents_or_is_refused(page):
    text = manifest("stages: [{name: a, command: [echo, é]}]")
    page.goto("/#/editor")
    source = page.get_by_label("Manifest")

    def choose(content):
        page.locator("input[type=file]").set_input_files({"name": "a.yaml", "mimeType": "", "buffer": content})

    source.fill("")
    choose(text.encode("latin-1"))
    expect(page.get_by_text("a.yaml is neither UTF-8 nor UTF-16")).to_be_visible()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        expect(source).to_have_value("")
        choose(f"\ufeff{text}".encode(encoding))
        expect(source).to_have_value(text)
        source.fill("")


LAYOUTS = [
    "stages: [{name: a, command: [x]}, {name: b, command: [x], after: [], inputs: {}},]",
    "stages:\n- name: a\n  command:\n  - x\n  - |\n    text\n\n# between\n- name: b\n  command: [x] # end\nimage: i\n",
    "stages:\n  - name: a\n    command: [x]\n    outputs:\n      o: {}  # note\n  - name: b\n    command:\n      - >\n"
    "        folded\n",
]


def test_edits_only_insert_text_whatever_the_layout(page):
    edit = """async (text) => {
        const { addStage, linkStages } = await import("/pages/js/yaml-edits.js");
        text = linkStages(addStage(text, "b", "no", "m:f"), "b", "a", "b", "out");
        return linkStages(text, "b", "no", "b", "");
    }"""
    for layout in LAYOUTS:
        before = manifest(layout, "b") if layout.endswith("\n") else manifest(layout, "b").rstrip()
        after = page.evaluate(edit, before)
        remaining = iter(after)
        assert all(character in remaining for character in before)
        expected = yaml.safe_load(before)
        first, second = stages = expected["spec"]["stages"]
        first["outputs"] = first.get("outputs", {}) | {"out": {}}
        second |= {"inputs": {"out": {"from": "a.out"}}, "after": ["no"]}
        stages.append({"name": "no", "python": "m:f"})
        assert yaml.safe_load(after) == expected


def test_a_link_never_hides_the_inputs_of_a_template(page):
    spec = "templates: {t: {command: [x], inputs: {i: {url: u}}}}\nstages: [{name: a, command: [x]}, {name: b, use: t}]"
    edit = """async (text) => (await import("/pages/js/yaml-edits.js")).linkStages(text, "b", "a", "b", "out")"""
    with pytest.raises(Exception, match="b inherits its inputs"):
        page.evaluate(edit, manifest(spec, "b"))

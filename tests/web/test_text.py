"""What users wrote stays text, and what their programs made never runs in the console."""

import numpy as np
from astropy.io import fits
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=window.ran=1>"
SCRIPT = "<script>window.ran = top.ran = 1</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran = 1">{SCRIPT}</svg>'


def test_markup_and_escapes_in_a_parameter_a_log_and_a_name_stay_text(site, page):
    spec = """
    parameters: {note: "", scan: 9007199254740993}
    stages:
      - {name: say, command: [sh, -c, 'echo "$1"; exit 1', sh, "${{ parameters.note }}"]}
    """
    site.run("said", spec, note=f"{MARKUP}\x1b[31m red\x1b]0;title\x07\u202e")
    shown = MARKUP + r" red\x1b]0;title\x07\u202e"
    page.goto("/#/blocks/said?tab=Logs")
    expect(page.get_by_role("log")).to_have_text(shown)
    expect(page.get_by_role("region", name="Why")).to_contain_text(MARKUP)
    expect(page.get_by_text(f"note={shown}")).to_be_visible()
    expect(page.get_by_text("scan=9007199254740993")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    page.goto(f"/#/blocks/{MARKUP}")
    expect(page.get_by_role("alert")).to_contain_text(f"there is no block '{MARKUP}'")
    assert page.evaluate("window.ran") is None


def test_a_products_files_are_previewed_and_never_run(site, page, photograph):
    (made := site.folder / "made").mkdir()
    sky = np.random.default_rng(1).normal(size=(1, 1, 96, 128))
    sky[0, 0, 20:23, 40:43] = 200
    sky[0, 0, 0, 0] = np.nan
    fits.writeto(made / "a.fits", sky)
    for name, text in {"b.fits": "no image", "page.html": SCRIPT, "plot.svg": SVG, f"{MARKUP}\x1b.txt": "odd"}.items():
        (made / name).write_text(text)
    spec = """
    stages:
      - name: copy
        command: [sh, -c, 'cp in/made/* out/all/']
        inputs: {made: {url: made}}
        outputs: {all: {product: true}}
    """
    assert site.run("files", spec).phase == "Succeeded"
    page.get_by_role("link", name="Products").click()
    page.get_by_role("link", name="copy.all").click()
    preview = page.get_by_role("region", name="Preview")
    expect(preview.get_by_alt_text("a.fits")).to_have_js_property("naturalWidth", 128)
    expect(preview.get_by_alt_text("a.fits")).to_be_visible()
    photograph("product")
    page.get_by_role("button", name="plot.svg").click()
    expect(preview.get_by_alt_text("plot.svg")).to_have_js_property("naturalWidth", 9)
    assert preview.get_by_alt_text("plot.svg").get_attribute("src").startswith("data:")
    for name, shown in {"b.fits": "holds no image", "page.html": SCRIPT, MARKUP + r"\x1b.txt": "odd"}.items():
        page.get_by_role("button", name=name).click()
        expect(preview).to_contain_text(shown)
    assert page.evaluate("window.ran") is None


def test_a_browser_without_the_token_is_shown_nothing_until_it_has_a_ticket(site, browser):
    site.run("private", "stages: [{name: a, command: ['true']}]")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(site.console.origin)
        expect(page.get_by_role("alert")).to_contain_text("open the link that `skerry ui` printed")
        assert "private" not in page.content()
        page.goto(site.console.single_use_url())
        expect(page.get_by_role("link", name="private").first).to_be_visible()
        assert page.url == f"{site.console.origin}/#/"

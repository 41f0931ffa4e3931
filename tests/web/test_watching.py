"""Blocks as a user watches and steers them, in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

PYTHONPATH = Path(__file__).parents[2]


def stage_row(page, name):
    return page.get_by_role("region", name="Stages").get_by_role("row").filter(has=page.get_by_text(name, exact=True))


def expect_phase(page, phase):
    expect(page.locator("h1 + .phase")).to_have_text(phase)


def confirm(page, verb):
    page.get_by_role("button", name=verb, exact=True).click()
    page.get_by_role("button", name=f"{verb} the block").click()


def test_a_live_run_is_followed_to_its_end(site, page, photograph):
    gate = site.folder / "gate"
    spec = f"""
    stages:
      - name: observe
        command: [sh, -c, 'echo waiting; until [ -e {gate} ]; do sleep 0.1; done; echo through']
      - name: report
        after: [observe]
        command: [sh, -c, 'echo done > out/notes/notes.txt']
        outputs: {{notes: {{product: true}}}}
    """
    site.submit("live", spec)
    page.get_by_role("link", name="live").first.click()
    expect(stage_row(page, "observe")).to_contain_text("Running")
    expect(page.get_by_role("img", name="Workflow: observe, running; report, pending")).to_be_visible()
    page.get_by_role("button", name="Logs").press("Enter")
    expect(page.get_by_role("log")).to_have_text("waiting")

    gate.touch()
    expect(page.get_by_role("log")).to_have_text("waiting through")
    expect_phase(page, "Succeeded")
    page.get_by_role("button", name="Products").click()
    page.get_by_role("link", name="report.notes").click()
    expect(page.locator(".preview pre")).to_have_text("done")
    page.get_by_role("link", name="Blocks").click()
    expect(page.get_by_role("region", name="Buffer")).to_contain_text("is free")
    photograph("blocks")


def test_the_log_of_one_failed_shard_among_1000_is_one_click_away(site, page, photograph):
    spec = """
    parameters: {observation: field-7.ms, channels: 1000}
    stages:
      - {name: split, command: ["true"], outputs: {channels: {}}}
      - {name: calibrate, command: [sleep, "1"], outputs: {gains: {}}}
      - name: grid
        forEach: range(parameters.channels)
        inputs: {vis: {from: split.channels}, gains: {from: calibrate.gains}}
        outputs: {plane: {}}
        command:
          - sh
          - -c
          - |
            echo "gridding channel $SKERRY_INDEX"
            [ $SKERRY_INDEX != 237 ] || { echo "every visibility is flagged" >&2; exit 3; }
      - {name: clean, command: ["true"], inputs: {planes: {from: grid.plane}}}
    """
    assert site.run("survey", spec).phase == "Failed"
    page.goto("/#/blocks/survey")
    why = page.get_by_role("region", name="Why")
    expect(why).to_contain_text("every visibility is flagged")
    expect(page.get_by_role("img", name=re.compile(r"grid, \d+.1,000 done, 1 failed"))).to_be_visible()
    expect(page.locator(".timeline")).to_contain_text(re.compile(r"\d+ more of grid"))
    expect(page.locator(".track .failed")).to_have_count(1)
    photograph("failure")

    why.get_by_role("button", name="grid.237").click()
    expect(page.get_by_role("log")).to_have_text("gridding channel 237 every visibility is flagged")
    photograph("log")
    page.get_by_label("Find an instance").fill("grid.112")
    page.get_by_role("button", name="grid.112").click()
    expect(page.get_by_role("log")).to_have_text("gridding channel 112")


def test_a_rerun_keeps_what_succeeded(site, page):
    mended = site.folder / "mended"
    spec = f"""
    stages:
      - {{name: first, command: [echo, once]}}
      - {{name: second, after: [first], command: [test, -e, {mended}]}}
    """
    assert site.run("again", spec).phase == "Failed"
    mended.touch()
    page.goto("/#/blocks/again")
    confirm(page, "Rerun")
    expect_phase(page, "Succeeded")
    expect(stage_row(page, "first")).to_contain_text("kept from an earlier run")
    expect(page.get_by_role("region", name="Why")).to_have_count(0)
    status = site.client.status("again")
    assert (status.run, status.stages["first"].attempts, status.stages["second"].attempts) == (2, 0, 1)


def test_a_stuck_block_says_why_and_can_be_cancelled(site, page, photograph):
    spec = """
    stages:
      - name: flaky
        command: [sh, -c, 'echo no route to the archive; exit 7']
        supervision: {backoff: 10m, rules: [{action: restart}]}
    """
    site.submit("stuck", spec)
    page.goto("/#/blocks/stuck")
    expect(page.get_by_role("region", name="Why")).to_contain_text("no route to the archive")
    expect(page.locator(".track .failed + .waiting")).to_be_visible()
    photograph("stuck")
    confirm(page, "Cancel")
    expect_phase(page, "Cancelled")


def test_a_real_time_block_shows_its_queue_and_is_finished(site, page, photograph):
    spec = f"""
    type: realtime
    queues: {{samples: {{}}}}
    stages:
      - name: night
        env: {{PYTHONPATH: {PYTHONPATH}}}
        stages:
          - {{name: receive, python: "tests.web.programs:publish", publishes: [samples]}}
          - {{name: monitor, python: "tests.web.programs:read_three", subscribes: [samples]}}
      - {{name: tidy, after: [night], command: ["true"]}}
    """
    site.submit("tonight", spec)
    page.goto("/#/blocks/tonight?tab=Queues")
    expect(page.get_by_role("row", name="from receive")).to_contain_text(re.compile(r"[1-9][\d.]*/s"))
    reading = page.get_by_role("row", name="to monitor").get_by_role("cell")
    expect(reading.nth(2)).to_have_text("3")
    expect(reading.last).to_have_text(re.compile(r"[1-9][\d,]* behind"))
    photograph("queues")
    confirm(page, "Finish")
    expect_phase(page, "Succeeded")


def test_a_running_dask_engine_links_to_its_dashboard(site, page):
    spec = f"""
    stages:
      - name: crunch
        engine: {{kind: dask, dashboard: true}}
        env: {{PYTHONPATH: {PYTHONPATH}}}
        python: tests.web.programs:idle
    """
    site.submit("dask", spec)
    page.goto("/#/blocks/dask?tab=Logs")
    link = page.get_by_role("link", name="Dask dashboard")
    expect(link).to_have_attribute("href", re.compile(r"http://127\.0\.0\.1:\d+"))
    assert link.get_attribute("href") == site.client.dashboard("dask", "crunch")
    site.client.cancel("dask")


def test_a_block_that_waits_for_room_says_so(site, page):
    spec = """
    stages:
      - {name: hog, command: [sleep, "600"], resources: {cpu: 8}}
      - {name: starved, command: ["true"], resources: {cpu: 8}}
    """
    site.submit("crowded", spec)
    page.goto("/#/blocks/crowded")
    expect(page.get_by_role("region", name="Why")).to_contain_text(re.compile("starved.*(cpu|CPU)"))
    site.client.cancel("crowded")

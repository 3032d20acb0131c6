"""The main journeys, in Chromium. Unless a test says otherwise, the dashboard is mounted under a prefix."""

import re

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def told(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def agree(page, question):
    expect(page.locator("#question")).to_contain_text(question)
    page.locator("#agree").click()


@pytest.mark.parametrize("prefix", ["", "/admin/tenure"])
def test_a_user_signs_in_enqueues_a_job_runs_it_and_signs_out(open_page, address):
    page = open_page(token=None)
    page.goto("enqueue")
    page.get_by_label("Token").fill("cron")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("does not open")
    page.get_by_label("Token").fill("admin")
    press(page, "Sign in")

    page.get_by_label("Task").select_option("refuse")
    page.get_by_label("Task").select_option("add")
    expect(page.get_by_label("Arguments")).to_have_value('{\n  "a": 0\n}')
    page.get_by_label("Arguments").fill('{"a": 9007199254740992, "b": 1}')
    press(page, "Enqueue")
    expect(page).to_have_url(f"{address}/jobs/1")
    expect(page.locator("#summary")).to_contain_text("no worker is running")

    page.get_by_role("link", name="Queues").click()
    press(page.get_by_role("row", name="default"), "Run queue")
    told(page, "1 succeeded")
    page.goto("jobs/1")
    expect(page.get_by_label("Result")).to_have_text("9007199254740993")

    press(page, "Sign out")
    expect(page).to_have_url(f"{address}/sign-in")
    assert page.goto("jobs/1").status == 401


def test_failed_jobs_are_filtered_and_changed_in_bulk(page, shop):
    first, second, other = (shop.refuse.enqueue(text) for text in ("disk 1", "disk 2", "network"))
    shop.app.tick()
    page.goto("jobs?state=failed")
    page.get_by_label("Search").fill("disk")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/jobs\?state=failed&search=disk$"))

    page.get_by_label(f"Select job {first.id}").check()
    press(page, "Retry")
    told(page, "Retried 1 job.")
    page.get_by_label("Everything that matches").check()
    press(page, "Delete")
    press(page, "Go back")
    assert second.get().state == "failed"
    press(page, "Delete")
    agree(page, "every job that matches")
    told(page, "Deleted 1 job.")
    assert {job.id: job.state for job in shop.app.jobs.list()} == {first.id: "queued", other.id: "failed"}

    page.get_by_role("link", name="Failures by error").click()
    press(page.get_by_role("row", name="network"), "Retry")
    expect(page.get_by_text("No failures")).to_be_visible()


def test_a_job_is_rescheduled_cancelled_retried_duplicated_and_deleted(page, shop):
    job = shop.add.enqueue(1)
    page.goto(f"jobs/{job.id}")
    page.get_by_label("Run it later").fill("in 2 hours")
    press(page, "Reschedule")
    expect(page.locator("#summary")).to_contain_text(re.compile("scheduled to run in (2h|1h 59m)"))
    for button, state in ("Run now", "Queued"), ("Cancel", "Cancelled"), ("Retry", "Queued"):
        press(page, button)
        expect(page.locator("#summary .badge")).to_have_text(state)
    expect(page.locator("#audit li").first).to_contain_text("Retry by admin token")
    press(page, "Duplicate")
    told(page, "copy")
    press(page, "Delete")
    agree(page, "Delete job 2")
    told(page, "Deleted job 2")
    assert [one.id for one in shop.app.jobs.list()] == [job.id]


def test_a_workflow_is_answered_and_retried_from_a_step(page, shop):
    job = shop.approve.enqueue()
    shop.app.tick()
    page.goto(f"jobs/{job.id}")
    page.get_by_label("Answer the signal").fill('"many"')
    press(page, "Send signal")
    told(page, "int")
    expect(page.get_by_label("Answer the signal")).to_have_value('"many"')
    page.get_by_label("Answer the signal").fill("41")
    press(page, "Send signal")
    told(page, "Sent the signal")
    shop.app.tick()
    assert job.result(timeout=0) == 42

    page.reload()
    page.locator("#step-2 summary").click()
    press(page.locator("#step-2"), "Retry from here")
    agree(page, "“ask”")
    told(page, "from the step ask")
    assert [step.name for step in job.get().steps] == ["first"]


def test_a_schedule_is_previewed_made_triggered_paused_edited_and_deleted(page, shop):
    name = "../sales & tax?"
    page.goto("schedule/edit")
    page.get_by_label("Name").fill(name)
    page.get_by_label("When").fill("30 5 * * mon")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    press(page, "Preview runs")
    expect(page.get_by_text(re.compile("Mon .* 05:30 JST"))).to_have_count(5)
    press(page, "Save schedule")
    expect(page.get_by_text("At 05:30 on Monday (Asia/Tokyo)")).to_be_visible()
    press(page, "Run now")
    expect(page.get_by_role("row", name="triggered")).to_contain_text("#1")
    press(page, "Pause")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("When").fill("every 15 minutes")
    page.get_by_label("Time zone").fill("")
    press(page, "Save schedule")
    told(page, "Saved")
    saved = shop.app.schedules.get(name)
    assert (saved.every, saved.paused) == (900, True)
    press(page, "Delete")
    agree(page, "Delete this schedule")
    expect(page.get_by_text("No schedules yet")).to_be_visible()


def test_a_page_updates_itself_but_keeps_a_selection(page, shop):
    shop.add.enqueue(1)
    page.clock.install()
    page.goto("jobs")
    page.get_by_label("Select job 1").focus()
    page.keyboard.press("Space")
    shop.add.enqueue(2)
    page.clock.fast_forward(3000)
    expect(page.locator("#tabs")).to_contain_text("Queued 2")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.keyboard.press("Space")
    page.clock.fast_forward(3000)
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.get_by_label("Select job 1")).to_be_focused()


def test_the_keyboard_is_enough_and_the_theme_is_remembered(page, shop):
    job = shop.add.enqueue(1)
    page.goto("")
    page.keyboard.type("gj")
    page.wait_for_url("**/jobs")
    page.keyboard.type("jx")
    expect(page.locator("#selected")).to_have_text("1 selected")
    page.keyboard.type(f"/#{job.id}\n")
    page.wait_for_url(f"**/jobs/{job.id}")

    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.get_by_role("button", name="Switch theme").press("Enter")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 16, 21)")


def test_a_queue_is_paused_and_resumed_without_javascript(open_page, shop):
    page = open_page(java_script_enabled=False)
    page.goto("queues")
    press(page.get_by_role("row", name="mail"), "Pause")
    told(page, "Paused mail")
    assert shop.app.queues.is_paused("mail")
    press(page, "Resume")
    told(page, "Resumed mail")
    assert not shop.app.queues.is_paused("mail")


def test_on_a_phone_job_text_stays_text_and_no_page_scrolls_sideways(open_page, shop):
    markup = "\"'></pre></textarea><img id=injected src=x>" + "w" * 120
    job = shop.refuse.using(queue=markup, tags=[markup], concurrency_key=markup * 60).enqueue(markup)
    shop.app.schedules.put(markup, shop.refuse.prepare(markup), every="1h")
    shop.app.tick()
    page = open_page(viewport={"width": 360, "height": 700})

    def check():
        assert "<img id=injected" in page.locator("main").inner_text() + str(
            page.locator("textarea").all_text_contents()
        )
        assert page.locator("#injected").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page.url

    for path in "", "jobs", f"jobs/{job.id}", "failures", "queues", "schedules":
        page.goto(path)
        check()
    for link in markup, "Edit":
        page.get_by_role("link", name=link).click()
        page.wait_for_load_state()
        check()

"""Back and refused forms in Firefox, which restores pages and fields in its own way."""

import json
import shutil
from datetime import timedelta

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.desk import runs_of, unique
from tests.postgres import free_port
from tests.releasing import tool
from tests.shared import require
from tests.site import ok, sheet_of

pytestmark = pytest.mark.parametrize("shared", ["sqlite"], indirect=True)

_QUIET = {
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


class Tab:
    """Each step waits for what it needs."""

    def __init__(self, driver):
        self.driver, self.until = driver, WebDriverWait(driver, 20, 0.05, [WebDriverException]).until

    def find(self, selector):
        return self.until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector))

    def type(self, **fields):
        for name, text in fields.items():
            self.find(f"main [name={name}]").send_keys(str(text))

    def press(self, text):
        path = f"//*[self::button or self::a or self::summary][normalize-space()='{text}']"
        self.until(lambda driver: driver.find_element(By.XPATH, path)).click()

    def reads(self, text):
        self.until(lambda driver: text in driver.find_element(By.TAG_NAME, "body").text, f"the page lacks {text!r}")

    def sign_in(self, url, user):
        self.driver.get(url)
        self.type(token=user.token)
        self.press("Sign in")
        self.reads("Sign out")


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    options.add_argument("--headless")
    # Loopback never goes through a proxy, and all else goes to a port where nothing listens.
    nowhere = {"": "127.0.0.1", "_port": free_port()}
    proxy = {f"network.proxy.{scheme}{part}": value for scheme in ("http", "ssl") for part, value in nowhere.items()}
    for name, value in (_QUIET | proxy | {"network.proxy.type": 1, "network.proxy.failover_direct": False}).items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium looks for none and downloads none.
    with webdriver.Firefox(options, webdriver.FirefoxService(str(tool("geckodriver")))) as driver:
        yield driver


@pytest.fixture
def tab(firefox):
    firefox.switch_to.new_window("tab")
    yield Tab(firefox)
    firefox.delete_all_cookies()


def test_files_outlast_a_refusal_and_back_records_no_second_run(shared, tab, tmp_path):
    for name, text in (("cut.json", '{"n": '), ("memo.json", '{"n": 1}'), ("photo.txt", "evidence")):
        (tmp_path / name).write_text(text)
    tab.sign_in(f"{shared.url}/submit?sheet=document", shared.admin)
    tab.press("Attachments, subjects and superseding")
    tab.type(target=(target := unique("deal")), file=tmp_path / "cut.json", attachment=tmp_path / "photo.txt")
    tab.press("Submit the run")
    tab.find("[role=alert]")
    tab.find("[name=file]").clear()
    tab.type(file=tmp_path / "memo.json")
    tab.press("Submit the run")
    tab.reads("The run is recorded")
    tab.driver.back()
    tab.reads("already sent")
    tab.type(file=tmp_path / "memo.json", attachment=tmp_path / "photo.txt")
    tab.press("Submit the run")
    tab.reads("The run is recorded")
    [run] = runs_of(shared, target)
    assert shared.admin.get(f"/v1/runs/{run['id']}/files/attachment.1").text == "evidence"


def test_after_back_a_choice_keeps_its_basis_and_is_recorded_once(shared, tab):
    run = shared.admin.submit("checklist")
    tab.sign_in(f"{shared.url}/runs/{run['id']}/review", shared.user("approver"))
    tab.find("[value=reject]").click()
    tab.type(reason="No visit")
    tab.press("Timeline")
    tab.reads("Step 1 of 1")
    ok(shared.user("approver").record(run, "Insured", "fail"))
    tab.driver.back()
    tab.press("Sign and record")
    tab.reads("This run changed")
    for _ in range(2):
        tab.press("Sign and record")
        tab.reads("Your decision is recorded")
        tab.driver.back()
        tab.reads("already sent")
    assert [one["reason"] for one in shared.admin.report(run)["approvals"]] == ["No visit"]


def test_a_draft_and_its_results_outlast_back_and_the_sign_in(shared, tab):
    source = json.dumps(sheet_of({"id": "e", "expr": "n > 0"}, slug=unique("s")))
    tab.sign_in(f"{shared.url}/draft", shared.admin)
    tab.type(source=source)
    tab.press("Check and backtest")
    tab.reads("is a valid sheet")
    tab.press("Log")
    tab.reads("Latest checkpoint")
    tab.driver.back()
    tab.reads("is a valid sheet")
    shared.shift += timedelta(hours=9)
    tab.sign_in(f"{shared.url}/draft", shared.admin)
    tab.reads("is a valid sheet")
    assert tab.find("[name=source]").get_property("value") == source


def test_after_back_or_a_reload_the_filter_form_is_that_of_the_rows(shared, tab):
    shared.admin.submit("document", {"n": 1}, target=(target := unique("listed")))
    tab.sign_in(f"{shared.url}/runs?search={target}", shared.admin)
    tab.type(search="-other")
    tab.press("Apply")
    tab.reads("No runs match")
    for step in (tab.driver.back, tab.driver.refresh):
        step()
        tab.reads("1 run")
        tab.until(lambda _: tab.find("[name=search]").get_property("value") == target)
        tab.type(search="-other")

"""A report open in headless Chromium. As a program, it prints the seconds taken to open."""

import json
import os
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1280,1000"]


def program(name):
    return shutil.which(name) or sys.exit(f"{name} is not installed: run `make setup`")


class Page:
    def __enter__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        # Chromium's sandbox refuses to run as root.
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, path, scheme="light"):
        self.url = Path(path).resolve().as_uri()
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(self.url)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return Array.from(document.querySelectorAll(arguments[0]), e => e.textContent)",
            selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def click(self, selector, text):
        """Clicks the first such element whose text starts so."""
        index = [each.startswith(text) for each in self.texts(selector)].index(True)
        self.driver.find_elements(By.CSS_SELECTOR, selector)[index].click()

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def complaints(self):
        """What went to the console, and every request but the one for the page itself."""
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        urls = [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]
        assert self.url in urls, "requests are not being logged"
        return ([entry["message"] for entry in self.driver.get_log("browser")]
                + [url for url in urls if url != self.url])

    def seconds_to_open(self):
        """From navigation to the first frame after the page has drawn itself."""
        return self.driver.execute_async_script(
            "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))") / 1e3


if __name__ == "__main__":
    with Page() as opened:
        opened.open(sys.argv[1])
        print(opened.seconds_to_open())
        sys.exit("\n".join(opened.complaints()) or None)

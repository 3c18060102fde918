"""Uses the pages that tests/unit/html.c writes, as a person would.

usage: drive.py TRAINING LIVE HOSTILE WINDOWED EMPTY
"""

import sys

from selenium.webdriver.common.keys import Keys

from page import Page

HOSTILE = r"</script><img src=x onerror=alert(1)><!--\x1b[31m\xff"


def expect(actual, wanted):
    assert actual == wanted, f"wanted {wanted!r}, found {actual!r}"


def expect_in(text, part):
    assert part in text, f"{part!r} is not in {text!r}"


def functions(page, selector=".frame"):
    return [text.split(" ")[0] for text in page.texts(selector)]


def opens_on_the_culprit(page):
    expect_in(page.text("#findings"), "leaks across steps")
    expect(page.text("#pools [aria-pressed=true] strong"), "tensors on device 0")
    expect(page.text("#measures [aria-pressed=true]"), "Leaked 8.00 MiB")
    expect(functions(page), ["all", "keep_loss"])
    page.click("#languages button", "With native")
    expect(functions(page), ["all", "keep_loss", "new_tensor"])
    expect(len(page.texts("#steps tbody tr")), 8)


def timeline_zooms(page):
    whole = page.texts("#timeline .time text")
    expect(len(page.texts("#timeline .live, #timeline .reserved")), 2)
    expect(len(page.texts("#timeline .mark")), 8)
    page.actions().drag_and_drop_by_offset(page.find("#timeline .overlay"), 200, 0).perform()
    expect(page.texts("#timeline .slice text"), ["step 4", "step 5"])
    page.find("#timeline").send_keys(Keys.ESCAPE)
    expect(page.texts("#timeline .time text"), whole)
    page.press("+", Keys.ARROW_LEFT, Keys.ARROW_LEFT)
    expect(page.texts("#timeline .slice text"), ["step 1", "step 2", "step 3", "step 4"])


def address_map_moves(page):
    expect_in(page.text("#map-summary"), "8.00 MiB in 8 blocks")
    expect_in(page.text("#map-summary"), "the largest free gap is 17.0 MiB")
    page.find("#moment").send_keys(Keys.HOME)
    expect_in(page.text("#map-summary"), "1.00 MiB in 1 block.")


def flame_zooms_and_searches(page):
    page.click("#pools button", "heap")
    expect(page.text("#measures [aria-pressed=true]"), "Live 4.00 MiB")
    page.click(".frame", "parse_config")
    expect(functions(page), ["all", "main", "parse_config"])
    expect(page.find(".frame.cursor").size, page.find(".frame").size)
    page.press(Keys.ESCAPE, Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    expect_in(page.text("#flame-detail"), "start (app.c:")
    page.press(Keys.ENTER)
    expect(functions(page), ["all", "main", "start", "load_index"])
    # What is typed into the search is no shortcut, though it has a t.
    page.press("3", "/", "sort")
    expect(functions(page, ".frame.match"), ["sort_once"])
    expect_in(page.text("#matched"), "8.00 MiB (67%)")
    expect(page.find("html").get_attribute("data-theme"), "light")
    page.press(Keys.ENTER)
    expect(functions(page), ["all", "main", "sort_once"])


def keys_switch_pool_and_theme(page):
    light = page.find("body").value_of_css_property("background-color")
    page.press(Keys.TAB, "]", "t")
    expect(page.text("#pools [aria-pressed=true] strong"), "tensors on device 0")
    assert page.find("body").value_of_css_property("background-color") != light


def disks_have_charts(page):
    expect(len(page.texts("#heat rect")), 8)
    page.find("#io tbody tr:last-child button").send_keys(Keys.ENTER)
    expect_in(page.text("#histogram-title"), "nvme0n1 read by all")
    expect(len(page.texts("#heat rect")), 16)


def needs_no_history(page):
    expect(functions(page), ["all", "keep_loss"])
    expect_in(page.text("#map-summary"), "8.00 MiB in 8 blocks")
    expect(len(page.texts("#timeline-section[hidden], #heat-section[hidden]")), 2)
    expect(page.find("html").get_attribute("data-theme"), "dark")


def hostile_text_stays_text(page):
    for place in ("#about", "#findings", "#notices", "#pools", "#timeline", "#sites", "#flame",
                  "#map-legend", "#io", "#text"):
        expect_in(" ".join(page.text(place).split()), HOSTILE)
    page.actions().move_to_element(page.find("#timeline .mark")).perform()
    expect_in(page.text("#tip"), HOSTILE)
    expect(page.texts("img"), [])
    expect(len(page.texts("script")), 3)


def shows_its_doubts(page):
    expect_in(page.text("#pools"), "may have leaked")
    expect_in(page.text("#caveats"), "3 events were lost")
    expect_in(page.text("#caveats"), "Traced in 4 windows")
    expect_in(page.text("#sites"), "while traced")
    expect(len(page.texts("#timeline .gap")), 4)


def says_that_it_is_empty(page):
    expect(page.text("#findings"), "No allocation was seen.")
    expect(len(page.texts("#memory[hidden], #io-body[hidden]")), 2)


def main(training, live, hostile, windowed, empty):
    visits = [
        (training, "light", [opens_on_the_culprit, timeline_zooms, address_map_moves,
                             flame_zooms_and_searches, keys_switch_pool_and_theme,
                             disks_have_charts]),
        (live, "dark", [needs_no_history]),
        (hostile, "light", [hostile_text_stays_text]),
        (windowed, "light", [shows_its_doubts]),
        (empty, "light", [says_that_it_is_empty]),
    ]
    with Page() as page:
        for path, scheme, checks in visits:
            page.open(path, scheme)
            for check in checks:
                check(page)
            expect(page.complaints(), [])


if __name__ == "__main__":
    main(*sys.argv[1:])

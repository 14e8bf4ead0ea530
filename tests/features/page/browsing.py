"""The page as its owner finds things on it: by their roles and their words."""

import time

from playwright.sync_api import expect

from relay.sandbox.machine import eventually

HOSTILE = "<img src=x onerror=window.hit=1><script>window.hit=1</script>"
# For so long after an action, the page takes no click and begins no other action.
QUIET_SECONDS = 0.55


def sign_in_link(machine):
    machine.start()
    return eventually(lambda: machine.run("web", "--no-open").stdout.strip())


def link_directly(macbook, wsl, macmini):
    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url, RELAY_DEVICES__MACMINI__URL=macmini.url)
    macmini.set(RELAY_DEVICES__WSL__URL=wsl.url)


class Owner:
    def __init__(self, page, machine, view, *, on_phone=False):
        self.page, self.machine, self.on_phone = page, machine, on_phone
        self._pressed_at = 0
        page.goto(f"{sign_in_link(machine)}#{view}")
        self.link_is("Live")

    def link_is(self, state):
        expect(self.page.locator("#link")).to_have_attribute("data-state", state)

    def open(self, view):
        self.page.goto(f"{self.machine.url}/#{view}")

    def pause(self):
        self.page.wait_for_timeout(max(0, self._pressed_at + QUIET_SECONDS - time.time()) * 1000)

    def follow(self, name):
        self.pause()
        self.page.get_by_role("link", name=name).first.click()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True).first

    def press(self, name, within=None):
        self.pause()
        self.button(name, within).click()
        self._pressed_at = time.time()

    def press_twice(self, name, within=None, gap_ms=200):
        """Click or tap twice on one spot, whatever is there the second time."""
        self.pause()
        button = self.button(name, within)
        button.click(trial=True)
        box = button.bounding_box()
        touch = self.page.touchscreen.tap if self.on_phone else self.page.mouse.click
        for gap in (gap_ms, 0):
            touch(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            self.page.wait_for_timeout(gap)
        self._pressed_at = time.time()

    def key(self, key="Enter"):
        self.pause()
        self.page.keyboard.press(key)
        self._pressed_at = time.time()

    def section(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def rows(self, section=None):
        return (self.section(section) if section else self.page).locator(".item")

    def titles(self):
        return self.page.locator(".notification > h3 bdi")

    def sees(self, text, within="main"):
        expect(self.page.locator(within)).to_contain_text(text)

    def is_told(self, text):
        self.sees(text, "#notice")

    def tab_to(self, name):
        """Reach a control by the keyboard alone."""
        target = (
            self.page.get_by_role("button", name=name, exact=True)
            .or_(self.page.get_by_label(name, exact=True))
            .first
        )
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {name}")

"""The page as its owner finds things on it: by their roles and their words."""

from playwright.sync_api import expect

from relay.sandbox.machine import eventually

HOSTILE = "<img src=x onerror=window.hit=1><script>window.hit=1</script>"


def sign_in_link(machine):
    machine.start()
    return eventually(lambda: machine.run("web", "--no-open").stdout.strip())


class Owner:
    def __init__(self, page, machine, view):
        self.page, self.machine = page, machine
        page.goto(f"{sign_in_link(machine)}#{view}")
        self.link_is("Live")

    def link_is(self, state):
        expect(self.page.locator("#link")).to_have_text(state)

    def open(self, view):
        self.page.goto(f"{self.machine.url}/#{view}")

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()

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
            self.page.get_by_text(name, exact=True)
            .or_(self.page.get_by_label(name, exact=True))
            .first
        )
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {name}")

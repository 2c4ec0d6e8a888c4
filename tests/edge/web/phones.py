"""Real browsers as phones. Set TEASCOUT_SCREENSHOTS to a folder to keep their screenshots."""

import os
import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from werkzeug.serving import make_server

ENGINES = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
# The one name that resolves, to this machine. To a browser it is plain HTTP, like a hotspot.
HOST = "device.test"
PHONE, SMALL_PHONE, DESKTOP = (360, 700), (360, 560), (1280, 800)

_PATIENCE_S = 40
_WATCH = """() => {
    const note = (fault) => sessionStorage.setItem("fault", fault);
    addEventListener("error", (event) => note(event.message));
    addEventListener("unhandledrejection", (event) => note(event.reason));
    addEventListener("securitypolicyviolation", (event) => note(event.violatedDirective));
}"""
_SHOWN = "[...document.querySelectorAll(arguments[0])].filter((node) => node.checkVisibility())"
# What must hold on every page: no sideways scroll, nothing small to tap, no text run as markup,
# and no words for a programmer.
_FAULTS = f"""return [
    document.documentElement.scrollWidth > innerWidth && "too wide",
    window.hacked && "hacked",
    sessionStorage.getItem("fault"),
    document.body.innerText.match(/`| --[a-z]|undefined|NaN|Error|Input should/)?.[0],
    ...{_SHOWN}.filter((node) => node.offsetHeight < 48).map((node) => node.outerHTML),
].filter(Boolean)"""


def launch(engine, downloads):
    program, driver = map(shutil.which, ENGINES[engine])
    if not (program and driver):
        pytest.skip(f"needs {' and '.join(ENGINES[engine])}")
    if engine == "chromium":
        options, service = webdriver.ChromeOptions(), webdriver.ChromeService(driver)
        names = f"MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        for flag in ("no-sandbox", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server"):
            options.add_argument(f"--{flag}")
        options.add_argument(f"--host-resolver-rules={names}")
        preferences = {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", preferences)
    else:
        options, service = webdriver.FirefoxOptions(), webdriver.FirefoxService(driver)
        options.preferences.update(
            {
                "network.dns.disabled": True,
                "network.dns.localDomains": HOST,
                "network.proxy.type": 0,
                "browser.download.folderList": 2,
                "browser.download.dir": str(downloads),
                "browser.download.alwaysOpenPanel": False,
                "dom.ipc.processPrelaunch.enabled": False,
            }
        )
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    browser = (webdriver.Chrome if engine == "chromium" else webdriver.Firefox)(options, service)
    browser.downloads, browser.home = downloads, browser.current_window_handle
    return browser


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield server.port
    finally:
        server.shutdown()


class Phone:
    """A window whose `wifi` has a port of its own, so that it shares only cookies with another.

    Elements are named by CSS selectors, and only those on show count. Every step waits.
    """

    def __init__(self, browser, wifi, size, host):
        self.wifi, self.address = wifi, f"http://{host}:{wifi.port}"
        self._browser = browser
        self._window = browser.browsing_context.create(type="window")
        self.before_each_page(_WATCH)
        self.resize(size)

    @property
    def driver(self):
        """Selenium's, turned to this phone."""
        if getattr(self._browser, "turned_to", None) is not self:
            self._browser.switch_to.window(self._window)
            self._browser.turned_to = self
        return self._browser

    def close(self):
        self.driver.close()
        self._browser.switch_to.window(self._browser.home)

    def before_each_page(self, function):
        self._browser.script.add_preload_script(function, contexts=[self._window])

    def resize(self, size):
        self._width, viewport = size[0], {"width": size[0], "height": size[1]}
        self._browser.browsing_context.set_viewport(context=self._window, viewport=viewport)

    def visit(self, path):
        self.driver.get(self.address + path)

    def reload(self):
        self.driver.refresh()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    @contextmanager
    def hurried(self):
        """The page's timers run 50 times as fast, so that no test sits out a time limit."""
        self.run("""const wait = (window.unhurried = setTimeout);
            window.setTimeout = (work, ms) => wait(work, ms / 50)""")
        yield
        self.run("window.setTimeout = window.unhurried")

    def until(self, condition):
        """Its first true value."""
        deadline, error = time.monotonic() + _PATIENCE_S, None
        while time.monotonic() < deadline:
            try:
                if result := condition():
                    return result
            except WebDriverException as raised:  # the page is changing
                error = raised.msg
            time.sleep(0.05)
        pytest.fail(f"waited in vain ({error}) on a page that says:\n{self.text('body')[:600]!r}")

    def all(self, css):
        return self.run(f"return {_SHOWN}", css)

    def find(self, css):
        return self.until(lambda: self.all(css))[0]

    def text(self, css):
        return self.run(f"return {_SHOWN}.map((node) => node.innerText).join('\\n')", css)

    def sees(self, css, words=""):
        self.until(lambda: self.all(css) and words in self.text(css))

    def counts(self, css, number):
        self.until(lambda: len(self.all(css)) == number)

    def tap(self, css="a, button, summary", words=None):
        """The first that is enabled and, if `words` are given, says just those."""
        script = f"""const node = {_SHOWN}.find((node) =>
            !node.matches(":disabled") && [null, node.innerText.trim()].includes(arguments[1]));
        node?.scrollIntoView({{block: "center"}});
        return node"""
        self.until(lambda: (node := self.run(script, css, words)) and not node.click())

    def press(self, words):
        self.tap(words=words)

    def fill(self, css, value):
        """Also for a date, whose keys differ with the browser and its language."""
        script = """arguments[0].value = arguments[1];
        for (const kind of ["input", "change"])
            arguments[0].dispatchEvent(new Event(kind, {bubbles: true}))"""
        self.run(script, self.find(css), value)

    def select(self, css, value):
        offered = "return [...arguments[0].options].some((option) => option.value === arguments[1])"
        self.until(lambda: self.run(offered, self.find(css), value))
        self.fill(css, value)

    def choose(self, css, *paths):
        self.driver.find_element(By.CSS_SELECTOR, css).send_keys("\n".join(map(str, paths)))

    def saved(self, words):
        """The file that this button downloads."""
        folder = self._browser.downloads
        for path in folder.iterdir():
            path.unlink()
        self.press(words)

        def arrived():
            files = list(folder.iterdir())
            done = len(files) == 1 and files[0].suffix not in (".part", ".crdownload")
            return done and not files[0].name.startswith(".") and files[0]

        return self.until(arrived)

    def look(self, name):
        assert self.run(_FAULTS, "a, button, select, input, summary") == []
        if folder := os.environ.get("TEASCOUT_SCREENSHOTS"):
            file = f"{name}-{self._width}-{self._browser.name}.png"
            self.driver.save_screenshot(Path(folder, file))

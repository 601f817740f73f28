"""Headless Firefox, with the few calls of Selenium's that a Page needs.

Debian has no geckodriver, so this speaks Firefox's own protocol, Marionette. Each message is a
length, a colon and a JSON value.
"""

import json
import socket

from harness import PATIENCE, wait_until

# Without names to look up, it can reach nothing but loopback.
SETTINGS = {"marionette.port": 0, "network.dns.disabled": True, "fission.autostart": False}


class Element:
    def __init__(self, browser, reference):
        self.browser = browser
        (self.id,) = reference.values()

    def click(self):
        self.browser.call("ElementClick", id=self.id)

    def send_keys(self, text):
        self.browser.call("ElementSendKeys", id=self.id, text=text)


class Firefox:
    """It ends with the lab's other processes."""

    def __init__(self, lab):
        profile = lab.folder / "firefox"
        profile.mkdir()
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in SETTINGS.items()]
        (profile / "user.js").write_text("".join(lines))
        with open(profile / "log", "w") as log:
            lab.start(
                ["firefox-esr", "--headless", "--marionette", "--profile", profile],
                env=dict(lab.environment, HOME=str(profile), TMPDIR=str(profile)),
                stdout=log,
                stderr=log,
            )
        port = profile / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        connection = socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE)
        self.stream = connection.makefile("rwb")
        self.receive()
        self.call("NewSession")

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) not in b":":
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def get(self, url):
        self.call("Navigate", url=url)

    def back(self):
        self.call("Back")

    def refresh(self):
        self.call("Refresh")

    def execute_script(self, script, *arguments):
        return self.call("ExecuteScript", script=script, args=arguments)["value"]

    def find_elements(self, using, value):
        return [Element(self, each) for each in self.call("FindElements", using=using, value=value)]

"""Starting the browsers that the page is tested in."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import Error

# Playwright's profile leaves parts of Firefox's own traffic on.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "app.update.auto": False,
    "browser.discovery.enabled": False,
    "browser.ml.enable": False,
    "browser.newtabpage.activity-stream.telemetry": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.safebrowsing.provider.mozilla.updateURL": "",
    "browser.topsites.contile.enabled": False,
    "browser.urlbar.quicksuggest.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "messaging-system.rsexperimentloader.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,  # the page needs no host, so whatever else is left reaches none
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "security.remote_settings.crlite_filters.enabled": False,
    "security.remote_settings.intermediates.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}


def chromium(playwright):
    """The system's Chromium or Chrome, or else the one that `playwright install chromium` fetches."""
    installed = shutil.which("chromium") or shutil.which("google-chrome")
    if not installed:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return playwright.chromium.launch(executable_path=installed)


def firefox(playwright):
    """The system's Firefox, which Playwright drives over WebDriver BiDi."""
    stop = pytest.fail if os.environ.get("HARNESS_TESTS_NEED_FIREFOX") else pytest.skip
    installed = shutil.which("firefox-esr") or shutil.which("firefox")
    if not installed:
        stop("neither firefox-esr nor firefox is on PATH")
    preferences = {**QUIET_FIREFOX, "security.fileuri.strict_origin_policy": True}  # as visitors have it
    # A released Firefox heeds services.settings.server only under this variable.
    environ = {**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    try:
        browser = playwright.firefox.launch(
            channel="moz-firefox", executable_path=installed, firefox_user_prefs=preferences, env=environ
        )
        browser.new_page(offline=True).close()
    except Error as error:
        stop(f"this Playwright cannot drive {installed}, which may be too old: {error.message}")
    return browser

"""For each window title on standard input, prints that window's phrase once a screen reader can read it.

Node has no D-Bus client, and a process for each call would take longer than what is measured.
"""

import re
import sys
import time

from gi.repository import Gio, GLib

ACCESSIBLE = "org.a11y.atspi.Accessible"
DESKTOP = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
PATIENCE_S = 40


def call(bus, node, interface, method, arguments=None):
    """Nothing, if the node has gone."""
    try:
        return bus.call_sync(*node, interface, method, arguments, None, Gio.DBusCallFlags.NONE, 5000, None)[0]
    except GLib.Error:
        return None


def get(bus, node, name):
    return call(bus, node, "org.freedesktop.DBus.Properties", "Get", GLib.Variant("(ss)", (ACCESSIBLE, name)))


def children(bus, node):
    """Last first, since the phrase is at the foot. One by one, since GTK's list leaves out the web view."""
    for index in reversed(range(get(bus, node, "ChildCount") or 0)):
        if child := call(bus, node, ACCESSIBLE, "GetChildAtIndex", GLib.Variant("(i)", (index,))):
            yield child


def phrases(bus, node):
    yield from re.findall(r"write \d{4}", get(bus, node, "Name") or "")
    for child in children(bus, node):
        yield from phrases(bus, child)


def await_phrase(bus, title):
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        for app in children(bus, DESKTOP):
            for window in children(bus, app):
                if get(bus, window, "Name") == title and (phrase := next(phrases(bus, window), None)):
                    return phrase
        time.sleep(0.015)
    sys.exit("no phrase appeared")


def main():
    session = Gio.bus_get_sync(Gio.BusType.SESSION)
    address = call(session, ("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus", "GetAddress")
    flags = Gio.DBusConnectionFlags.AUTHENTICATION_CLIENT | Gio.DBusConnectionFlags.MESSAGE_BUS_CONNECTION
    bus = Gio.DBusConnection.new_for_address_sync(address, flags)
    # The first call starts the registry.
    get(bus, DESKTOP, "ChildCount")
    print("ready", flush=True)
    for line in sys.stdin:
        print(await_phrase(bus, line.strip()), flush=True)


main()

"""A GTK 3 program for the computer tests, which writes all that happens to it to a JSON file.

Usage: notepad.py TITLE X Y STATE_FILE. X and Y are in GTK's units, and the file's points in screen pixels.
"""

import json
import sys
from pathlib import Path

import gi

gi.require_version("Gdk", "3.0")
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402 (the versions must be chosen first)

title, left, top, path = sys.argv[1:]
state = {"text": "", "clicked": [], "pad": [], "pointer": None, "scrolled": 0, "down": []}
window = Gtk.Window(title=title, default_width=260, resizable=False)


def save():
    staged = Path(path + ".new")
    staged.write_text(json.dumps(state), encoding="utf-8")
    staged.replace(path)


def put(key, value):
    state[key] = value
    save()


def add(key, value):
    put(key, state[key] + value)


def pixels(x, y):
    return [round(n * window.get_scale_factor()) for n in (x, y)]


def row(*widgets):
    box = Gtk.Box(homogeneous=True, spacing=4)
    for widget in widgets:
        box.add(widget)
    return box


def reporting(widget, signal, name):
    widget.connect(signal, lambda *_: add("clicked", [name]))
    return widget


def button(label):
    return reporting(Gtk.Button(label=label, can_focus=False), "clicked", label)


def on_pad(_, event):
    if event.type in (Gdk.EventType.BUTTON_PRESS, Gdk.EventType.BUTTON_RELEASE):
        add("pad", [pixels(event.x_root, event.y_root)])


def on_key_release(_, key):
    put("down", [code for code in state["down"] if code != key.hardware_keycode])


def on_scroll(_, event):
    add("scrolled", 1 if event.direction == Gdk.ScrollDirection.DOWN else -1)


def on_tick():
    origin, area = pad.get_window().get_origin(), pad.get_allocation()
    place = {
        "centre": pixels(origin.x + area.width // 2, origin.y + area.height // 2),
        "active": window.is_active(),
    }
    if any(state.get(key) != value for key, value in place.items()):
        state.update(place)
        save()
    return True


entry = Gtk.Entry()
entry.get_accessible().set_name("Note")
entry.connect("changed", lambda _: put("text", entry.get_text()))
reporting(entry, "activate", "Note")

menu = Gtk.Menu()
menu.add(reporting(Gtk.MenuItem(label="Archive"), "activate", "Archive"))
menu.show_all()

# Its word is on the screen, and not in the accessibility tree.
painted = Gtk.Label(label='<span font="DejaVu Sans 14" color="black">Launch rocket</span>', use_markup=True)
painted.get_accessible().set_name("picture")
picture = reporting(Gtk.EventBox(child=painted, height_request=50), "button-press-event", "picture")

pad = Gtk.EventBox(height_request=80)
pad.add_events(Gdk.EventMask.POINTER_MOTION_MASK | Gdk.EventMask.SCROLL_MASK)
pad.connect("button-press-event", on_pad)
pad.connect("button-release-event", on_pad)
pad.connect("motion-notify-event", lambda _, event: put("pointer", pixels(event.x_root, event.y_root)))
pad.connect("scroll-event", on_scroll)

column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=4)
more = Gtk.MenuButton(label="More", popup=menu, can_focus=False)
buttons = row(button("Save"), button("Save all"), more), row(button("Twin"), button("Twin"))
for part in entry, *buttons, picture, pad:
    column.add(part)
window.add(column)
window.connect("key-press-event", lambda _, key: add("down", [key.hardware_keycode]))
window.connect("key-release-event", on_key_release)
window.move(int(left), int(top))
window.show_all()
GLib.timeout_add(30, on_tick)
Gtk.main()

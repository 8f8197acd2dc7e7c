//! Whether the desktop has anywhere to show a tray icon. Stock GNOME, for one, does not.

#[cfg(target_os = "linux")]
pub fn desktop_has_tray() -> bool {
    has_status_notifier().unwrap_or(false) || has_x11_tray().unwrap_or(false)
}

#[cfg(not(target_os = "linux"))]
pub fn desktop_has_tray() -> bool {
    true
}

#[cfg(target_os = "linux")]
fn has_status_notifier() -> zbus::Result<bool> {
    let bus = zbus::blocking::Connection::session()?;
    Ok(zbus::blocking::fdo::DBusProxy::new(&bus)?
        .name_has_owner("org.kde.StatusNotifierWatcher".try_into()?)?)
}

#[cfg(target_os = "linux")]
fn has_x11_tray() -> Result<bool, Box<dyn std::error::Error>> {
    use x11rb::protocol::xproto::ConnectionExt;
    let (display, screen) = x11rb::connect(None)?;
    let selection =
        display.intern_atom(false, format!("_NET_SYSTEM_TRAY_S{screen}").as_bytes())?.reply()?.atom;
    Ok(display.get_selection_owner(selection)?.reply()?.owner != x11rb::NONE)
}

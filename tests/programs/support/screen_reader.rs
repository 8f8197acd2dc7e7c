//! Reads windows as a screen reader does, over AT-SPI. So the tests need no hook in the app, and a control
//! without a label fails them.

use zbus::{
    blocking::{Connection, connection::Builder},
    zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type},
};

type Node = (String, OwnedObjectPath);

pub struct ScreenReader(Connection);

impl ScreenReader {
    pub fn connect(session: &str) -> zbus::Result<Self> {
        let session = Builder::address(session)?.build()?;
        let reply = session.call_method(
            Some("org.a11y.Bus"),
            "/org/a11y/bus",
            Some("org.a11y.Bus"),
            "GetAddress",
            &(),
        )?;
        let address: String = reply.body().deserialize()?;
        Builder::address(address.as_str())?
            .method_timeout(std::time::Duration::from_secs(5))
            .build()
            .map(Self)
    }

    /// All the names and text in the window with this title.
    pub fn read(&self, title: &str) -> String {
        let text = |node: &Node| {
            self.call::<String>(node, "org.a11y.atspi.Text", "GetText", &(0, -1)).unwrap_or_default()
        };
        self.contents(title).iter().map(|node| format!("{} {} ", self.name(node), text(node))).collect()
    }

    /// Presses the last control whose name starts with `label`, and says whether there was one.
    pub fn press(&self, title: &str, label: &str) -> bool {
        let mut named =
            self.contents(title).into_iter().rev().filter(|node| self.name(node).starts_with(label));
        named.any(|node| self.call(&node, "org.a11y.atspi.Action", "DoAction", &0) == Some(true))
    }

    fn contents(&self, title: &str) -> Vec<Node> {
        let desktop =
            ("org.a11y.atspi.Registry".into(), "/org/a11y/atspi/accessible/root".try_into().unwrap());
        let windows = self.children(&desktop).into_iter().flat_map(|app| self.children(&app));
        let (mut ahead, mut found): (Vec<_>, _) =
            (windows.filter(|window| self.name(window) == title).collect(), Vec::new());
        while let Some(node) = ahead.pop() {
            ahead.extend(self.children(&node).into_iter().rev());
            found.push(node);
        }
        found
    }

    fn children(&self, node: &Node) -> Vec<Node> {
        // Asked for one by one, since GTK leaves the web view's own process out of the list.
        let count: i32 = self.property(node, "ChildCount").unwrap_or(0);
        (0..count)
            .filter_map(|index| self.call(node, "org.a11y.atspi.Accessible", "GetChildAtIndex", &index))
            .collect()
    }

    fn name(&self, node: &Node) -> String {
        self.property(node, "Name").unwrap_or_default()
    }

    fn property<T: TryFrom<OwnedValue>>(&self, node: &Node, name: &str) -> Option<T> {
        self.call::<OwnedValue>(
            node,
            "org.freedesktop.DBus.Properties",
            "Get",
            &("org.a11y.atspi.Accessible", name),
        )?
        .try_into()
        .ok()
    }

    /// Nothing, if the node has gone or has no such interface.
    fn call<T>(
        &self,
        (owner, path): &Node,
        interface: &str,
        method: &str,
        arguments: &(impl serde::Serialize + DynamicType),
    ) -> Option<T>
    where
        T: serde::de::DeserializeOwned + Type,
    {
        self.0
            .call_method(Some(owner.as_str()), path, Some(interface), method, arguments)
            .ok()?
            .body()
            .deserialize()
            .ok()
    }
}

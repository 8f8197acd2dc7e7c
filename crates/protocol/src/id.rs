use std::{fmt, str::FromStr};

use uuid::{Uuid, Variant};

/// An RFC 4122 identifier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Uuid);

impl Id {
    /// A new identifier. It starts with the time, so that indexes grow at one end.
    pub fn fresh() -> Self {
        Self(Uuid::now_v7())
    }

    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(Uuid::from_bytes(bytes))
    }

    pub const fn bytes(self) -> [u8; 16] {
        self.0.into_bytes()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let standard =
            |id: &Uuid| (1..=8).contains(&id.get_version_num()) && id.get_variant() == Variant::RFC4122;
        Uuid::try_parse(text)
            .ok()
            .filter(|id| text.len() == 36 && (standard(id) || id.is_nil() || id.is_max()))
            .map(Self)
            .ok_or("expected a UUID")
    }
}

as_text!(Id, {"type": "string", "format": "uuid"});

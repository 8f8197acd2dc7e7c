//! MELRA's doors: the MCP tools, the host that serves them, and the socket between the two.

pub mod connect;
pub mod environment;
pub mod host;
mod lines;
mod login;
pub mod mcp;
pub mod socket;
pub mod tools;

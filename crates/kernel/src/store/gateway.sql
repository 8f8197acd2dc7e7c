-- The accepted tools of each MCP server behind the gateway.

CREATE TABLE pins (server_key BLOB NOT NULL UNIQUE, sealed BLOB NOT NULL) STRICT;

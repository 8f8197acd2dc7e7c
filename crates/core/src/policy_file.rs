//! Reading a policy file. An entry of the right shape that could never take effect is a mistake too.

use std::slice;

use melra_protocol::{parse, policy::Policy};

use crate::{destination::Listed, http};

/// The policy, or its first mistake with the place.
pub fn read(bytes: &[u8]) -> Result<Policy, String> {
    let policy: Policy = parse::file(bytes)?;
    for (index, rule) in policy.credential_rules.iter().enumerate() {
        let is_path = rule.path.starts_with(['/', '*']) && !rule.path.contains(['?', '#']);
        require(is_path, &format!("credentialRules[{index}].path"), "a URL's path alone, such as /orders/*")?;
    }
    for (index, server) in policy.mcp_servers.iter().enumerate() {
        let is_url = server.url.as_deref().is_none_or(|url| http::origin(url).is_some());
        require(is_url, &format!("mcpServers[{index}].url"), "a whole URL, with no user name or password")?;
    }
    for (index, jail) in policy.jails.iter().enumerate() {
        require(!jail.id.contains('/'), &format!("jails[{index}].id"), "a file name, with no folder")?;
        for (line, host) in jail.hosts.iter().flat_map(|hosts| hosts.iter()).enumerate() {
            let is_host = Listed::parse(slice::from_ref(&host.to_string())).is_ok();
            require(is_host, &format!("jails[{index}].hosts[{line}]"), "a host, or a host and a port")?;
        }
        for (line, name) in jail.variables.iter().flat_map(|names| names.iter()).enumerate() {
            require(!name.contains(['=', '$']), &format!("jails[{index}].variables[{line}]"), "a bare name")?;
        }
    }
    Ok(policy)
}

fn require(holds: bool, place: &str, expected: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("at `{place}`: expected {expected}")) }
}

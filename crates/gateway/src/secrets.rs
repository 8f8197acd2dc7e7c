//! The stored secrets that a server's entry names, each given only where it may go.

use std::collections::BTreeMap;

use melra_kernel::adapter::{Confinement, Secret};
use melra_protocol::{Code, Fault, Result, gateway::McpServer};

pub(crate) struct Secrets {
    pub variables: BTreeMap<String, String>,
    pub header: Option<(String, String)>,
}

impl Secrets {
    pub fn open(server: &McpServer, confinement: &Confinement) -> Result<Self> {
        let invalid =
            || Fault::new(Code::PolicyInvalid, format!("The server {} has an invalid url", server.id));
        let origin =
            server.url.as_deref().map(|url| melra_core::http::origin(url).ok_or_else(invalid)).transpose()?;
        // A program has no origin, and could send what it is given anywhere.
        let open = |name: &str| -> Result<Secret> {
            let secret = confinement.vault.open(name)?;
            if secret.origin == origin {
                return Ok(secret);
            }
            let wanted = origin.as_ref().map_or("no origin".into(), |origin| format!("the origin {origin}"));
            let cause =
                format!("The server {} can be given {name} only if that is stored with {wanted}", server.id);
            Err(Fault::new(Code::SecretOriginMismatch, cause))
        };
        let mut variables = BTreeMap::new();
        for (variable, name) in &server.secrets {
            variables.insert(variable.clone(), open(name.as_str())?.reveal().to_owned());
        }
        let header = server.credential.as_deref().map(open).transpose()?.map(|secret| match &secret.header {
            Some(header) => (header.clone(), secret.reveal().to_owned()),
            None => ("authorization".to_owned(), format!("Bearer {}", secret.reveal())),
        });
        Ok(Self { variables, header })
    }
}

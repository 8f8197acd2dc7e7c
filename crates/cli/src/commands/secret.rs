//! `secret`. A value is never an argument, where other programs and the shell's history would see it.

use melra_protocol::{Result, access::Access, secret::NewSecret};
use melra_server::socket::PersonCall;

use crate::{
    context::{Context, Exit, say},
    prompt,
};

#[derive(clap::Subcommand)]
pub enum SecretVerb {
    /// Store a secret, read from standard input or a hidden prompt
    Set {
        name: String,
        /// The only place that it is sent to; leave out for one that only an MCP server's environment gets
        #[arg(long, value_name = "URL")]
        origin: Option<String>,
        /// Send it as this header's whole value [default: Authorization, as a bearer token]
        #[arg(long, requires = "origin", value_name = "NAME")]
        header: Option<String>,
    },
    /// List secrets, without their values
    List,
    /// Remove a secret
    Remove { name: String },
}

pub fn secret(context: &Context, verb: SecretVerb) -> Result<Exit> {
    match verb {
        SecretVerb::Set { name, origin, header } => {
            let secret = NewSecret { name: name.clone(), origin, header, value: prompt::secret("Value: ")? };
            context.person()?.call::<()>(PersonCall::SetSecret(secret))?;
            say(format!("saved    {name}"))
        }
        SecretVerb::Remove { name } => {
            context.person()?.call::<()>(PersonCall::RemoveSecret(name.clone()))?;
            say(format!("removed  {name}"))
        }
        SecretVerb::List => {
            let secrets = context.person()?.call::<Access>(PersonCall::Access)?.secrets;
            let lines = secrets.iter().map(|secret| match &secret.origin {
                Some(origin) => {
                    format!(
                        "{}  {origin}  {}",
                        secret.name,
                        secret.header.as_deref().unwrap_or("bearer token")
                    )
                }
                None => format!("{}  no origin", secret.name),
            });
            say(lines.reduce(|all, line| all + "\n" + &line).unwrap_or("No secret is stored.".into()))
        }
    }
}

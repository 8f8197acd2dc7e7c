//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use melra_protocol::Result;

use crate::{
    args::Args,
    context::{Exit, say},
};

pub fn completions(shell: Shell) -> Result<Exit> {
    // The generator panics if it cannot write, as it could not to a closed pipe.
    let mut script = Vec::<u8>::new();
    clap_complete::generate(shell, &mut Args::command(), "melra", &mut script);
    say(String::from_utf8_lossy(&script).trim_end())
}

//! `a2a-gateway keygen`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::error::Result;
use crate::access::{Label, generate_key, key_hash};
use crate::signing::Signer;

const EXAMPLES: &str = "Examples:
  a2a-gateway keygen --caller billing         an API key on stdout, and its settings on stderr
  a2a-gateway keygen signing --out card.key   a key for [signing]";

/// Make an API key or a signing key
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Keygen {
    /// What to make
    #[arg(value_enum, default_value_t = KeyKind::Api)]
    kind: KeyKind,

    /// Whose API key it is
    #[arg(long, value_name = "NAME", default_value = "my-client")]
    #[arg(value_parser = |name: &str| Label::try_from(name.to_owned()))]
    caller: Label,

    /// Write the key to a new file that only you can read, instead of stdout
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KeyKind {
    /// A key for a caller
    Api,
    /// A P-256 key that signs cards
    Signing,
}

impl Keygen {
    pub(super) fn run(self) -> Result {
        let quoted = |text: &str| toml::Value::from(text);
        let (key, settings) = match self.kind {
            KeyKind::Api => {
                let key = generate_key();
                let (caller, hash) = (quoted(&self.caller.0), key_hash(&key));
                (key, format!("[[auth.keys]]\ncaller = {caller}\nsha256 = \"{hash}\""))
            }
            KeyKind::Signing => {
                let file = self.out.as_deref().map_or("card.key".into(), Path::to_string_lossy);
                (Signer::generate(), format!("[signing]\nkey = {}", quoted(&file)))
            }
        };
        match &self.out {
            Some(path) => {
                save(path, &key).map_err(|error| format!("cannot create {}: {error}", path.display()))?;
            }
            None => writeln!(io::stdout(), "{key}")?,
        }
        Ok(writeln!(io::stderr(), "# Add this to the settings:\n{settings}")?)
    }
}

/// Never overwrites a file, since the key in it could not be recovered.
fn save(path: &Path, key: &str) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    writeln!(options.write(true).create_new(true).open(path)?, "{key}")
}

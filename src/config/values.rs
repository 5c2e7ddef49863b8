//! Values that are written the same way in the file and on the command line.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

pub(crate) use crate::protocol::text::duration;
use crate::store::{DatabaseUrl, Location};

const STORES: &str = "a file's path, a postgres:// URL, or `memory`";

/// `host:port`. A name with both kinds of address, such as `localhost`, means its IPv4 one.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| format!("{text:?} is not an address such as 127.0.0.1:8080"))
}

/// `memory`, a database URL, or the path of a file. Paths are relative to `folder`.
pub(crate) fn store_location(text: &str, folder: &Path) -> Result<Location, String> {
    // The rest of a database URL may hold a password, so only its scheme is quoted.
    match text.split_once("://") {
        Some((scheme, rest)) if matches!(&*scheme.to_ascii_lowercase(), "postgres" | "postgresql") => {
            Ok(Location::Postgres(DatabaseUrl::parse(rest, folder)?.into()))
        }
        Some((scheme, _)) => Err(format!("{scheme} is not a supported store: use {STORES}")),
        None if text.is_empty() => Err(format!("the store must be {STORES}")),
        None if text.eq_ignore_ascii_case("memory") => Ok(Location::Memory),
        None => Ok(Location::File(folder.join(text))),
    }
}

pub(crate) fn nonzero_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "the duration must be above zero".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_cannot_be_negative() {
        for (text, millis) in [("0s", 0), ("250ms", 250), ("1h30m", 5_400_000), ("7D", 604_800_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "30", "-1s", "1 month", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}

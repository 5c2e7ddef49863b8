//! A `postgres://` URL: where the database is, and how far to trust it. Nothing here shows the password.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::net::{self, Trust};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DatabaseUrl {
    /// One for each host, and never empty.
    pub(super) hosts: Vec<Config>,
    pub(super) trust: Trust,
}

impl DatabaseUrl {
    /// `rest` is what follows `://`. The path of a certificate is relative to `folder`.
    pub(crate) fn parse(rest: &str, folder: &Path) -> Result<Self, String> {
        let (server, query) = rest.split_once('?').unwrap_or((rest, ""));
        // Otherwise part of the password would be parsed as a host or a user, and then be shown in messages.
        if server.matches('@').count() > 1 || query.contains('@') {
            return Err("in a database URL's password and parameters, write @ as %40 and ? as %3F".into());
        }
        // The driver knows neither the verifying modes nor root certificates.
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => roots = Some(percent_decode_str(value).decode_utf8_lossy()),
                _ => others.push(parameter),
            }
        }
        let parse = |server| format!("postgres://{server}?{}", others.join("&")).parse::<Config>();
        let mut hosts = each_host(server)
            .map(parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| format!("the database URL is not valid: {}", net::root_cause(&error)))?;
        if hosts.iter().any(|config| config.get_hosts().is_empty()) {
            return Err("the database URL names no host, as in postgres://user:password@host/database".into());
        }
        // libpq's default, `prefer`, would give the password and every task to whoever answers at that address.
        let default = if hosts.iter().all(is_on_this_machine) { "prefer" } else { "verify-full" };
        let (mode, trust) = match (mode, roots.as_deref()) {
            (None | Some("verify-full"), Some("system")) => security("verify-full", None)?,
            (_, Some("system")) => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            (mode, roots) => security(mode.unwrap_or(default), roots.map(|file| folder.join(file)))?,
        };
        for config in &mut hosts {
            // With several hosts, this selects the primary.
            config.ssl_mode(mode).target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { hosts, trust })
    }
}

/// `me@a,b/tasks` as `me@a/tasks` and `me@b/tasks`.
fn each_host(server: &str) -> impl Iterator<Item = String> {
    let (login, rest) = server.split_at(server.find('@').map_or(0, |at| at + 1));
    let (hosts, database) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    hosts.split(',').map(move |host| format!("{login}{host}{database}"))
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// What libpq's modes mean.
fn security(mode: &str, roots: Option<PathBuf>) -> Result<(SslMode, Trust), String> {
    Ok(match (mode, roots) {
        ("disable", _) => (SslMode::Disable, Trust::Anyone),
        ("prefer", roots) => (SslMode::Prefer, roots.map_or(Trust::Anyone, Trust::Issuer)),
        ("require", None) => (SslMode::Require, Trust::Anyone),
        ("require" | "verify-ca", Some(roots)) => (SslMode::Require, Trust::Issuer(roots)),
        ("verify-ca", None) => return Err("sslmode=verify-ca needs a file as sslrootcert".into()),
        ("verify-full", roots) => (SslMode::Require, Trust::IssuerAndName(roots)),
        _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full".into()),
    })
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(user) = self.hosts[0].get_user() {
            write!(f, "{user}@")?;
        }
        let hosts = self.hosts.iter().flat_map(Config::get_hosts);
        let mut ports = self.hosts.iter().flat_map(Config::get_ports);
        for (index, host) in hosts.enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match host {
                Host::Tcp(name) => f.write_str(name)?,
                #[cfg(unix)]
                Host::Unix(path) => path.display().fmt(f)?,
            }
            if let Some(port) = ports.next() {
                write!(f, ":{port}")?;
            }
        }
        write!(f, "/{}", self.hosts[0].get_dbname().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(rest: &str) -> Result<DatabaseUrl, String> {
        DatabaseUrl::parse(rest, Path::new("/etc"))
    }

    #[test]
    fn the_password_is_never_shown() {
        for rest in ["me:s%40cret@a:1,b:2/tasks", "me@a:1,b:2/tasks?password=s%40cret&sslmode=require"] {
            let address = parse(rest).unwrap();
            assert_eq!(address.hosts[1].get_password(), Some(&b"s@cret"[..]));
            assert_eq!(address.to_string(), "postgres://me@a:1,b:2/tasks");
            assert!(!format!("{address:?}").contains("cret"));
        }
        for rest in
            ["me:s@cret@db/x", "me:s?cret@db/x", "me:secret/x", "db/x?password=s@cret", "me:secret@/x"]
        {
            assert!(!parse(rest).unwrap_err().contains("cret"), "{rest}");
        }
    }

    #[test]
    fn a_database_on_another_machine_must_prove_its_name_unless_the_url_says_otherwise() {
        let security = |rest| parse(rest).map(|address| (address.hosts[0].get_ssl_mode(), address.trust));
        for rest in ["db/x", "localhost,db/x", "192.0.2.1/x", "localhost/x?hostaddr=192.0.2.1", "/x?host=db"]
        {
            assert_eq!(security(rest), Ok((SslMode::Require, Trust::IssuerAndName(None))), "{rest}");
        }
        for rest in ["localhost/x", "127.0.0.1:1,[::1]:2/x", "/x?host=/run/postgresql", "db/x?sslmode=prefer"]
        {
            assert_eq!(security(rest), Ok((SslMode::Prefer, Trust::Anyone)), "{rest}");
        }
    }

    #[test]
    fn a_root_certificate_is_always_checked() {
        let file = || PathBuf::from("/etc/my ca.pem");
        for (query, trust) in [
            ("sslmode=require", Trust::Anyone),
            ("sslrootcert=my%20ca.pem", Trust::IssuerAndName(Some(file()))),
            ("sslmode=require&sslrootcert=my%20ca.pem", Trust::Issuer(file())),
            ("sslmode=verify-full&sslrootcert=my%20ca.pem", Trust::IssuerAndName(Some(file()))),
            ("sslrootcert=system", Trust::IssuerAndName(None)),
        ] {
            assert_eq!(parse(&format!("db/x?{query}")).unwrap().trust, trust, "{query}");
        }
        for query in ["sslmode=verify-ca", "sslmode=verify", "sslmode=require&sslrootcert=system"] {
            assert!(parse(&format!("db/x?{query}")).is_err(), "{query}");
        }
    }
}

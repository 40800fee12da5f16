//! Parses and prints the address of a store in ClickHouse.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Where a ClickHouse store is: `clickhouse://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?cluster=NAME`.
///
/// `Display` and `Debug` leave the password out.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(super) is_secure: bool,
    pub(super) user: Option<String>,
    /// The user's password, if the address has one.
    pub password: Option<String>,
    /// The `HOST:PORT` of the server, or of each node of the cluster that may be asked.
    pub(super) hosts: Vec<String>,
    /// Only letters, digits and `_`.
    pub(super) database: String,
    /// Only letters, digits, `_` and `-`.
    pub(super) cluster: Option<String>,
}

/// The error never quotes the text, which may hold a password.
impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (is_secure, rest) = match text.split_once("://") {
            Some(("clickhouse", rest)) => (false, rest),
            Some(("clickhouses", rest)) => (true, rest),
            _ => return Err("it must start with clickhouse://, or clickhouses:// for TLS"),
        };
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let decode = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let (rest, cluster) = match rest.split_once('?') {
            Some((rest, options)) => (rest, Some(cluster_in(options)?)),
            None => (rest, None),
        };
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let database = if database.is_empty() { "driftgate" } else { database };
        if !database.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err("the database's name can have only letters, digits and _");
        }
        let with_port = |host: &str| {
            let (name, port) = match host.rsplit_once(':') {
                // The colons of a bare IPv6 address such as `[::1]` do not start a port.
                Some((name, port)) if !host.ends_with(']') => (name, port.parse::<u16>().ok()?),
                _ => (host, if is_secure { 8443 } else { 8123 }),
            };
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_[]:".contains(&byte);
            (!name.is_empty() && name.bytes().all(is_plain)).then(|| format!("{name}:{port}"))
        };
        let hosts: Option<Vec<String>> = hosts.split(',').map(with_port).collect();
        let hosts = hosts.ok_or("write each host as HOST or HOST:PORT, with commas between")?;
        if hosts.iter().enumerate().any(|(at, host)| hosts[..at].contains(host)) {
            return Err("it names one host twice");
        }
        let database = database.to_owned();
        let (user, password) = (decode(user), decode(password));
        Ok(Self { is_secure, user, password, hosts, database, cluster })
    }
}

fn cluster_in(options: &str) -> Result<String, &'static str> {
    let name = options.strip_prefix("cluster=").ok_or("only cluster=NAME can follow the ?")?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_plain) {
        return Err("the cluster's name can have only letters, digits, _ and -, and ends it");
    }
    Ok(name.to_owned())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_secure { "clickhouses://" } else { "clickhouse://" })?;
        if let Some(user) = &self.user {
            write!(f, "{}@", utf8_percent_encode(user, NON_ALPHANUMERIC))?;
        }
        write!(f, "{}/{}", self.hosts.join(","), self.database)?;
        self.cluster.iter().try_for_each(|name| write!(f, "?cluster={name}"))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn refuse<T>(address: &Address, cause: &str) -> crate::Result<T> {
    Err(crate::Error::Refused(format!("cannot open {address}: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_shown_in_full_but_for_the_password() {
        let address: Address =
            "clickhouses://me:p%40ss/w@rd@a,[::1],b:9?cluster=c-1".parse().unwrap();
        assert_eq!(address.password.as_deref(), Some("p@ss/w@rd"));
        assert_eq!(
            format!("{address:?}"),
            "clickhouses://me@a:8443,[::1]:8443,b:9/driftgate?cluster=c-1"
        );
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for rest in
            ["", "a:b", "a,", "a,a:8123", "a/x`y", "a/db?secure=1", "a?cluster=", "a?cluster='"]
        {
            assert!(format!("clickhouse://{rest}").parse::<Address>().is_err(), "{rest}");
        }
    }
}

//! Checks whether a file or connection belongs to the user who runs driftgate, or to another user.
//!
//! Root counts as this user, since root can read and change all of the user's files anyway. Outside Linux, root counts
//! only for files. A connection whose owner is unknown never counts as this user's.

use std::net::SocketAddr;
use std::path::Path;

#[cfg(unix)]
fn is_own(uid: u32) -> bool {
    uid == 0 || uid == nix::unistd::geteuid().as_raw()
}

/// Whether another user owns this file, or the link that leads to it.
#[cfg(unix)]
pub fn is_anothers(file: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    [file.metadata(), file.symlink_metadata()].iter().flatten().any(|it| !is_own(it.uid()))
}

/// Whether another user owns this file, or the link that leads to it. As in git, a file of the
/// Administrators group belongs to each of its members.
#[cfg(windows)]
pub fn is_anothers(file: &Path) -> bool {
    let is_own =
        |path: &Path| gix_sec::identity::is_path_owned_by_current_user(path).unwrap_or(false);
    !(is_own(file) && file.canonicalize().is_ok_and(|target| is_own(&target)))
}

/// Whether a process of this user holds the client's end of a loopback connection.
#[cfg(windows)]
pub fn owns_connection(client: SocketAddr, server: SocketAddr) -> bool {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    let Some(holder) = holder_of(client, server) else { return false };
    let ids = [holder, std::process::id()].map(Pid::from_u32);
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), false, wanted);
    let [theirs, ours] = ids.map(|id| system.process(id)?.user_id());
    theirs.is_some() && theirs == ours
}

/// The id of the process that opened the connection from `client` to `server`.
#[cfg(windows)]
fn holder_of(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    use netstat2::{AddressFamilyFlags, ProtocolFlags, ProtocolSocketInfo, TcpState};

    let canonical = |ip: std::net::IpAddr, port: u16| (ip.to_canonical(), port);
    let wanted = [client, server].map(|it| canonical(it.ip(), it.port()));
    let sockets = netstat2::get_sockets_info(AddressFamilyFlags::all(), ProtocolFlags::TCP).ok()?;
    sockets.into_iter().find_map(|socket| {
        let ProtocolSocketInfo::Tcp(tcp) = socket.protocol_socket_info else { return None };
        let ends = [
            canonical(tcp.local_addr, tcp.local_port),
            canonical(tcp.remote_addr, tcp.remote_port),
        ];
        // A closed socket is still listed for a while, under an id that a new process may have taken.
        let is_match = ends == wanted && tcp.state == TcpState::Established;
        socket.associated_pids.first().copied().filter(|_| is_match)
    })
}

/// Whether a process of this user holds the client's end of a loopback connection.
#[cfg(target_os = "linux")]
pub fn owns_connection(client: SocketAddr, server: SocketAddr) -> bool {
    // Both tables are searched, because an IPv6 socket can also connect to an IPv4 address.
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| std::fs::read_to_string(table).ok())
        .find_map(|table| owner_in(&table, client, server))
        .is_some_and(is_own)
}

/// Whether a process of this user holds the client's end of a loopback connection.
#[cfg(all(unix, not(target_os = "linux")))]
pub fn owns_connection(client: SocketAddr, server: SocketAddr) -> bool {
    let user = nix::unistd::geteuid().to_string();
    let sockets = std::process::Command::new("/usr/sbin/lsof")
        .args(["-nP", "-Fn", "-a", "-u", &user, &format!("-iTCP:{}", client.port())])
        .output();
    let wanted = format!("n{client}->{server}");
    sockets.is_ok_and(|it| String::from_utf8_lossy(&it.stdout).lines().any(|line| line == wanted))
}

/// The user id of the socket from `client` to `server`, in a table in the format of proc_net_tcp(5).
#[cfg(target_os = "linux")]
fn owner_in(table: &str, client: SocketAddr, server: SocketAddr) -> Option<u32> {
    use std::net::IpAddr;

    // An address is written as 32-bit words in the machine's byte order, then a colon and the port.
    let parse = |text: &str| {
        let (words, port) = text.split_once(':')?;
        let mut bytes = Vec::new();
        for at in (0..words.len()).step_by(8) {
            bytes.extend(u32::from_str_radix(words.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
        }
        let ip = match <[u8; 4]>::try_from(&bytes[..]) {
            Ok(bytes) => IpAddr::from(bytes),
            Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
        };
        Some((ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
    };
    let [client, server] = [client, server].map(|it| Some((it.ip().to_canonical(), it.port())));
    table.lines().find_map(|line| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, local, remote, _, _, _, _, uid, _, inode, ..] = fields[..] else { return None };
        // A socket that its process has closed has no inode, and may be listed under root.
        let is_match = inode != "0" && parse(local) == client && parse(remote) == server;
        if is_match { uid.parse().ok() } else { None }
    })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn a_connection_is_its_users_only_while_it_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let stream = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        assert!(owns_connection(client, server));
        drop(stream);
        // If another test has just forked, its child holds the socket open until it execs. The limit
        // is far below the 60 s for which the kernel goes on listing the closed socket.
        let deadline = Instant::now() + Duration::from_secs(10);
        while owns_connection(client, server) {
            assert!(Instant::now() < deadline, "a closed connection is still its user's");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[test]
    fn a_file_that_this_user_made_is_not_anothers() {
        assert!(!is_anothers(tempfile::NamedTempFile::new().unwrap().path()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_socket_without_an_inode_has_no_owner() {
        let [client, server] =
            [0x9000, 0x10DE].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let ip = u32::from_ne_bytes([127, 0, 0, 1]);
        let row = |rest| format!("0: {ip:08X}:9000 {ip:08X}:10DE 05 0:0 00:0 0 {rest}");
        assert_eq!(owner_in(&row("1000 0 77"), client, server), Some(1000));
        assert_eq!(owner_in(&row("0 0 0"), client, server), None);
    }
}

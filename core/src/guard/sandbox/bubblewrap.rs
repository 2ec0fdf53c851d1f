//! A sandbox as bubblewrap's arguments. They work from its version 0.5 on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Mount, NOBODY, SYSTEM_PATH, WORK, words};

/// Programs, libraries, and of `/etc` only what those need.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib64 /nix/store /etc/alternatives /etc/ld.so.cache \
    /etc/localtime /etc/passwd /etc/group /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf \
    /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem";

/// What comes between `bwrap` and the command. Each of `hidden` is a resolved path and whether it
/// is a folder; it is covered if it lies among the system's files, as under `/usr/local`.
///
/// Started by root, a user namespace would only relabel root. So there is none then: bubblewrap
/// mounts as root, which also reaches files under `/root`, and `setpriv` becomes a real other user.
pub fn bubblewrap_arguments(
    mounts: &[Mount],
    hidden: &[(PathBuf, bool)],
    is_root: bool,
) -> Vec<String> {
    let mut arguments = Vec::from_iter(words(&format!(
        "--unshare-ipc --unshare-pid --unshare-net --unshare-uts --unshare-cgroup-try \
         --hostname sandbox --die-with-parent --new-session --cap-drop ALL --clearenv \
         --setenv PATH {SYSTEM_PATH} --proc /proc --dev /dev --perms 1777 --tmpfs /dev/shm \
         --perms 1777 --tmpfs /tmp --perms 1777 --tmpfs {WORK}"
    )));
    let system =
        SYSTEM.split_whitespace().map(|it| ("--ro-bind-try", Path::new(it), Path::new(it)));
    let own = mounts.iter().map(|mount| ("--ro-bind", &*mount.host, &*mount.inside));
    let (mut made, text) = (BTreeSet::from([Path::new("/")]), |it: &Path| it.display().to_string());
    for (flag, host, inside) in system.chain(own) {
        // The folders that a mount makes for itself are closed to other users.
        if let Some(parent) = inside.parent().filter(|parent| made.insert(parent)) {
            arguments.extend(["--dir".to_owned(), text(parent)]);
        }
        arguments.extend([flag.to_owned(), text(host), text(inside)]);
    }
    let is_shown = |path: &Path| SYSTEM.split_whitespace().any(|it| path.starts_with(it));
    for (path, is_folder) in hidden.iter().filter(|(path, _)| is_shown(path)) {
        arguments.extend(words(if *is_folder { "--tmpfs" } else { "--ro-bind /dev/null" }));
        arguments.push(text(path));
    }
    let user = if is_root {
        format!(
            "--cap-add CAP_SETUID --cap-add CAP_SETGID --cap-add CAP_SETPCAP -- setpriv \
             --reuid {NOBODY} --regid {NOBODY} --clear-groups --inh-caps -all --bounding-set -all --"
        )
    } else {
        format!("--unshare-user --uid {NOBODY} --gid {NOBODY} --")
    };
    arguments.extend(words(&format!("--remount-ro / --chdir {WORK} {user}")));
    arguments
}

//! macOS's sandbox. Unverified: this has been compiled, and never run there.

use std::net::Ipv4Addr;
use std::os::unix::fs::{chown, symlink};
use std::{fs, io};

use larkrein_core::guard::sandbox::{ENTRY, NOBODY, SYSTEM_PATH, seatbelt_profile};
use tokio::net::TcpListener;

use super::process::{Cell, Tether, command};
use super::{Blueprint, is_root};

pub(super) async fn start(blueprint: &Blueprint) -> io::Result<Cell> {
    let folder = tempfile::tempdir()?;
    let work = folder.path().canonicalize()?;
    for mount in &blueprint.mounts {
        let Some(place) = mount.in_work().map(|it| work.join(it)) else { continue };
        if !place.exists() {
            fs::create_dir_all(place.parent().unwrap_or(&work))?;
            symlink(&mount.host, place)?;
        }
    }
    let proxy = match blueprint.has_network {
        true => Some(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?),
        false => None,
    };
    let port = proxy.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port());
    let mut sandbox = command("/usr/bin/sandbox-exec");
    sandbox.args(["-p", &seatbelt_profile(&work, &blueprint.mounts, port), "/bin/sh", "-c", ENTRY]);
    sandbox.env_clear().env("PATH", SYSTEM_PATH).env("TMPDIR", &work).current_dir(&work);
    if is_root() {
        chown(&work, Some(NOBODY), Some(NOBODY))?;
        sandbox.uid(NOBODY).gid(NOBODY);
    }
    let mut cell = Cell::spawn(&mut sandbox)?;
    let group = format!("-{}", cell.id().expect("it has not been waited for"));
    let cleanup = r#"kill -s KILL -- "$1"; rm -rf "$2""#;
    cell.tether = Some(Tether::spawn(cleanup, [group.as_ref(), work.as_ref()])?);
    let _the_tether_removes_it = folder.keep();
    cell.proxy = proxy;
    cell.ready().await?;
    Ok(cell)
}

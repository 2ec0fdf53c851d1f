//! Starts bubblewrap inside its control groups, under the system-call filter.

use std::io;

use larkrein_core::guard::sandbox::{ENTRY, Limits, Mount, bubblewrap_arguments};
use tokio::sync::OnceCell;

use super::process::{Cell, command};
use super::{Backend, Blueprint, cgroup, is_root, seccomp};
use crate::egress::{HELPER_FLAG, Handover};

/// Joins the groups before anything is forked, and opens the filter, the helper and a hosts file.
const PRELUDE: &str = r#"while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done
exec 3<"$2" 4<"$3" 5<<END
127.0.0.1 localhost sandbox
END
shift 3; exec bwrap --seccomp 3 --perms 0444 --file 5 /etc/hosts "$@""#;
const HANDOVER: &str = "/run/larkrein.sock";
const FIX: &str = "Install the package bubblewrap. It needs user namespaces: Ubuntu 24.04 allows \
    them with the AppArmor profile bwrap-userns-restrict, and a container must be allowed to make \
    them. Or give the tool an `image`.";

/// Whether it works on this machine. Only a yes is remembered, so a fix needs no restart.
pub(super) async fn check() -> Result<(), String> {
    static WORKS: OnceCell<()> = OnceCell::const_new();
    let try_it = async || {
        let (backend, limits) = (Backend::Bubblewrap, Limits::default());
        let (mounts, hidden) = Default::default();
        let bare = Blueprint { backend, limits, mounts, hidden, has_network: false };
        start(&bare).await?.dismiss().await;
        io::Result::Ok(())
    };
    let works = WORKS.get_or_try_init(try_it).await;
    works.copied().map_err(|error| format!("There is no working sandbox ({error}). {FIX}"))
}

pub(super) async fn start(blueprint: &Blueprint) -> io::Result<Cell> {
    let handover = blueprint.has_network.then(Handover::new).transpose()?;
    let mut mounts = blueprint.mounts.clone();
    mounts.extend(handover.iter().map(|it| Mount { inside: HANDOVER.into(), host: it.path() }));
    let (helper, listen) = match handover {
        Some(_) => (
            format!("/proc/{}/exe", std::process::id()),
            format!("/proc/self/fd/4 {HELPER_FLAG} {HANDOVER} || exit; "),
        ),
        None => ("/dev/null".to_owned(), String::new()),
    };
    let (mut words, group) = cgroup::confine(&blueprint.limits).await?;
    words.extend(["/bin/sh", "-c", PRELUDE, "sandbox"].map(str::to_owned));
    let mut shell = command(&words[0]);
    shell.args(&words[1..]).args(group.entrances()).args(["--", &seccomp::filter()?, &helper]);
    shell.args(bubblewrap_arguments(&mounts, &blueprint.hidden, is_root()));
    shell.args(["/bin/sh", "-c", &format!("{listen}exec 4<&-; {ENTRY}")]).kill_on_drop(true);
    let mut cell = Cell::spawn(&mut shell)?;
    cell.group = Some(group);
    cell.ready().await?;
    cell.proxy = handover.map(Handover::receive).transpose()?;
    Ok(cell)
}

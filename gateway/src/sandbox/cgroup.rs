//! Holds a sandbox to its limits: by control groups under our own, or else by a scope of systemd.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use larkrein_core::guard::sandbox::{Hierarchy, Limit, Limits, scope_arguments};
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};
use tokio::task::spawn_blocking;

use super::process::{ask, command};
use super::{STOP_WITHIN, is_root};
use crate::gateway::random;

pub(super) const FIX: &str = "It needs control groups: start larkrein as root, with `larkrein \
    service`, or in a login session of systemd whose user@.service has `Delegate=cpu memory pids`.";
/// A sandbox's group is named by this, our process id and a random part.
const PREFIX: &str = "larkrein-sandbox-";
/// In version 2, a group with limited children can hold no process itself.
const OWN_LEAF: &str = "larkrein";
const SCOPE_CONTROLLERS: &str =
    r#"cat "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/cgroup.controllers""#;

enum Keeper {
    Groups(Vec<Hierarchy>),
    /// With the first words of its command, and what it can limit.
    Systemd(Vec<String>, Vec<Limit>),
}

/// Each group holds this for reading until it is gone.
static EXISTING: RwLock<()> = RwLock::const_new(());

/// Found once, since finding it may move this process.
async fn keeper() -> &'static Keeper {
    static KEEPER: OnceCell<Keeper> = OnceCell::const_new();
    let find = async || {
        let own = Keeper::Groups(spawn_blocking(own_hierarchies).await.unwrap_or_default());
        if own.limits().len() == Limit::ALL.len() {
            return own;
        }
        systemd().await.filter(|it| it.limits().len() > own.limits().len()).unwrap_or(own)
    };
    KEEPER.get_or_init(find).await
}

impl Keeper {
    fn limits(&self) -> Vec<Limit> {
        match self {
            Self::Groups(hierarchies) => {
                hierarchies.iter().flat_map(|it| it.limits.clone()).collect()
            }
            Self::Systemd(_, limits) => limits.clone(),
        }
    }
}

pub(super) async fn enforceable() -> Vec<Limit> {
    keeper().await.limits()
}

/// systemd accepts a limit that it cannot apply, so a scope is asked what it really has.
async fn systemd() -> Option<Keeper> {
    // New versions would expand the `$` in our scripts, and old ones do not know the option.
    for start in [&["systemd-run", "--expand-environment=no"][..], &["systemd-run"]] {
        let mut scope = command(start[0]);
        scope.args(&start[1..]).args(scope_arguments(&Limits::defaults(), is_root()));
        if let Ok(listed) = ask(scope.args(["/bin/sh", "-c", SCOPE_CONTROLLERS])).await {
            let start = start.iter().map(ToString::to_string).collect();
            return Some(Keeper::Systemd(start, Limit::controlled_by(listed.split_whitespace())));
        }
    }
    None
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn own_hierarchies() -> Vec<Hierarchy> {
    let groups = read("/proc/self/cgroup");
    let mut found = Hierarchy::find(&groups, &read("/proc/self/mountinfo"));
    found.retain_mut(|hierarchy| {
        if hierarchy.is_unified {
            hand_down(hierarchy, groups.lines().any(|line| line == "0::/"));
        }
        clear_stale(&hierarchy.folder);
        let trial = hierarchy.folder.join(new_name());
        fs::create_dir(&trial).and_then(|()| fs::remove_dir(&trial)).is_ok()
    });
    found
}

fn members(group: &Path) -> Vec<i32> {
    read(group.join("cgroup.procs")).lines().filter_map(|line| line.parse().ok()).collect()
}

fn descends_from_us(member: i32) -> bool {
    let parent = |id: &i32| {
        read(format!("/proc/{id}/status"))
            .lines()
            .find_map(|it| it.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(member), parent).any(|id| id.cast_unsigned() == std::process::id())
}

/// Lets a version 2 group's children be limited. It is rearranged only if it is ours alone, or a
/// whole container's, and never if it is a terminal's.
fn hand_down(hierarchy: &mut Hierarchy, is_top: bool) {
    if hierarchy.folder.ends_with(OWN_LEAF) {
        hierarchy.folder.pop();
    }
    let (folder, control) = (&hierarchy.folder, hierarchy.folder.join("cgroup.subtree_control"));
    let offered = Limit::controlled_by(read(folder.join("cgroup.controllers")).split_whitespace());
    let wanted = String::from_iter(offered.iter().map(|it| format!("+{} ", it.controller())));
    let refusal = fs::write(&control, &wanted).err().map(|error| error.kind());
    let inside = members(folder);
    if refusal == Some(io::ErrorKind::ResourceBusy)
        && (is_top || inside.iter().copied().all(descends_from_us))
    {
        // What comes of all this is read back below.
        let leaf = folder.join(OWN_LEAF);
        let _ = fs::create_dir(&leaf);
        inside.iter().for_each(|id| drop(fs::write(leaf.join("cgroup.procs"), id.to_string())));
        let _ = fs::write(&control, &wanted);
    }
    hierarchy.limits = Limit::controlled_by(read(&control).split_whitespace());
}

fn new_name() -> String {
    format!("{PREFIX}{}-{}", std::process::id(), hex::encode(random::<6>()))
}

/// Removes what a killed gateway left. This one has made none yet, though it may have its id.
fn clear_stale(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((owner, _)) = name.strip_prefix(PREFIX).and_then(|it| it.split_once('-')) else {
            continue;
        };
        if owner == std::process::id().to_string() || !Path::new("/proc").join(owner).exists() {
            remove(&entry.path());
        }
    }
}

/// A group stays busy for the moment that its processes take to die, and version 1 gives no signal.
fn remove(group: &Path) {
    for pause in (0..12).map(|round| Duration::from_millis(1 << round)) {
        if !fs::remove_dir(group).is_err_and(|error| error.kind() == io::ErrorKind::ResourceBusy) {
            return;
        }
        for member in members(group).into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(member, Signal::KILL);
        }
        std::thread::sleep(pause);
    }
}

/// Waits a little for the groups of the last calls to be gone.
pub(super) async fn removed() {
    let _ = tokio::time::timeout(STOP_WITHIN, EXISTING.write()).await;
}

/// One sandbox's groups. Dropping it kills what is left in them, and removes them.
#[derive(Default)]
pub(super) struct Group {
    places: Vec<(PathBuf, &'static Hierarchy)>,
    existing: Option<RwLockReadGuard<'static, ()>>,
}

/// The words to put before a command and the groups for it to join, so that it has `limits`.
pub(super) async fn confine(limits: &Limits) -> io::Result<(Vec<String>, Group)> {
    let hierarchies = match keeper().await {
        _ if limits.kinds().next().is_none() => return Ok(Default::default()),
        Keeper::Systemd(start, _) => {
            return Ok((
                [start.clone(), scope_arguments(limits, is_root())].concat(),
                Group::default(),
            ));
        }
        Keeper::Groups(hierarchies) => hierarchies,
    };
    let mut group = Group { places: Vec::new(), existing: Some(EXISTING.read().await) };
    let (limits, name) = (limits.clone(), new_name());
    let make = move || {
        for hierarchy in hierarchies {
            let folder = hierarchy.folder.join(&name);
            fs::create_dir(&folder)?;
            group.places.push((folder.clone(), hierarchy));
            for (file, value, is_needed) in hierarchy.settings(&limits) {
                let Err(error) = fs::write(folder.join(file), value) else { continue };
                // Version 1 refuses a quota above an outer group's, which then is the limit.
                let is_capped =
                    file == "cpu.cfs_quota_us" && error.kind() == io::ErrorKind::InvalidInput;
                if is_needed && !is_capped {
                    return Err(io::Error::other(format!("cannot set {file}: {error}. {FIX}")));
                }
            }
        }
        Ok((Vec::new(), group))
    };
    spawn_blocking(make).await?
}

impl Group {
    pub(super) fn entrances(&self) -> impl Iterator<Item = PathBuf> {
        self.places.iter().map(|(folder, hierarchy)| folder.join(hierarchy.entrance()))
    }

    pub(super) fn ran_out_of_memory(&self) -> bool {
        let files =
            |folder: &Path| ["memory.events", "memory.oom_control"].map(|it| read(folder.join(it)));
        let has_kill =
            |text: String| text.lines().any(|it| it.starts_with("oom_kill ") && it != "oom_kill 0");
        self.places.iter().flat_map(|(folder, _)| files(folder)).any(has_kill)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let (places, existing) = (std::mem::take(&mut self.places), self.existing.take());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || {
                places.iter().for_each(|(folder, _)| remove(folder));
                drop(existing);
            });
        }
    }
}

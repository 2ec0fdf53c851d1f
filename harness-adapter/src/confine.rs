//! Looks at the file system for the core's [`View`] of a confined agent, and puts bubblewrap in
//! front of its command.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use larkrein_core::confine::{Confinement, SYSTEM_PATHS, Sight, View, installation, interpreter};

use crate::child::{self, find_program};

const BUBBLEWRAP: &str = "bwrap";
/// The kernel's own limits on links in a path, nested scripts and the length of a first line.
const MOST_LINKS: usize = 40;
const MOST_INTERPRETERS: usize = 4;
const SCRIPT_HEAD_BYTES: u64 = 256;

/// Tries to confine `true`.
///
/// # Errors
/// Says why no agent can be confined here, and what to do.
pub async fn check_confinement() -> Result<(), String> {
    let attempt = async {
        let inherited = |name: &str| std::env::var_os(name).map(Into::into);
        let argv = confined(Some(&Confinement::default()), &[], &["true".into()], inherited)?;
        child::command(&argv, &[])?.output().await
    };
    match attempt.await {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!(
            "`confine` needs user namespaces, and bubblewrap says: {}. On Ubuntu, load the \
             AppArmor profile bwrap-userns-restrict",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => {
            Err(format!("`confine` needs Linux and bubblewrap ({error}); install bubblewrap"))
        }
    }
}

/// `argv`, inside bubblewrap if it has a confinement. `variable` gives the environment that it will have.
pub(crate) fn confined(
    confinement: Option<&Confinement>,
    homes: &[PathBuf],
    argv: &[String],
    variable: impl Fn(&str) -> Option<PathBuf>,
) -> io::Result<Vec<OsString>> {
    let command = argv.iter().map(Into::into);
    let Some(confinement) = confinement else { return Ok(command.collect()) };
    // Bubblewrap would pass on whatever was left open by the program that started ours.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let mut survey = Survey::default();
    let scratch: Vec<_> = ["HOME", "TMPDIR"].into_iter().filter_map(&variable).collect();
    for (paths, sight) in [
        (&SYSTEM_PATHS.map(PathBuf::from)[..], Sight::Readable),
        (&scratch, Sight::Scratch),
        (homes, Sight::Writable),
        (&confinement.writable, Sight::Writable),
        (&confinement.readable, Sight::Readable),
        (&confinement.hidden, Sight::HiddenFolder),
    ] {
        paths.iter().for_each(|path| survey.show(path, sight));
    }
    // The agent's hook may run our program, which it must not replace even in a writable folder.
    std::env::current_exe().iter().for_each(|program| survey.show(program, Sight::Readable));
    survey.hide_private("/etc".as_ref());
    let search = variable("PATH").unwrap_or_default();
    let mut program = argv.first().cloned();
    for _ in 0..MOST_INTERPRETERS {
        program = program.and_then(|name| survey.show_program(&find(&name, &search)?));
    }
    let bubblewrap = find(BUBBLEWRAP, std::env::var_os("PATH").unwrap_or_default().as_ref());
    let bubblewrap = bubblewrap.ok_or_else(|| io::Error::other("bwrap is not on PATH"))?;
    Ok([bubblewrap.into()].into_iter().chain(survey.view.arguments()).chain(command).collect())
}

fn find(program: &str, search: &Path) -> Option<PathBuf> {
    find_program(program, std::env::split_paths(search).filter(|folder| folder.is_absolute()))
}

#[derive(Default)]
struct Survey {
    view: View,
}

impl Survey {
    /// Where `path` leads, and the links on the way. `None` if it leads nowhere.
    fn resolve(path: &Path) -> Option<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
        let (mut reached, mut rest, mut links) = (PathBuf::new(), path.to_owned(), Vec::new());
        while links.len() <= MOST_LINKS {
            let mut components = rest.components();
            match components.next() {
                None => return reached.exists().then_some((reached, links)),
                Some(Component::ParentDir) => drop(reached.pop()),
                Some(Component::CurDir) => {}
                Some(name) => reached.push(name),
            }
            rest = components.as_path().to_owned();
            if let Ok(target) = fs::read_link(&reached) {
                rest = target.join(rest);
                links.push((reached.clone(), target));
                reached.pop();
            }
        }
        None
    }

    fn show(&mut self, path: &Path, sight: Sight) {
        let Some((resolved, links)) = Self::resolve(path) else { return };
        self.view.show(resolved, sight);
        if sight != Sight::HiddenFolder {
            links.into_iter().for_each(|(path, target)| self.view.link(path, target));
        }
    }

    /// Returns the program's interpreter, if it is a script.
    fn show_program(&mut self, path: &Path) -> Option<String> {
        let (resolved, links) = Self::resolve(path)?;
        // The agent could point such a program at whatever it would like to see.
        let is_writable = |path| self.view.sight(path) == Some(Sight::Writable);
        if is_writable(&resolved) || links.iter().any(|(path, _)| is_writable(path)) {
            return None;
        }
        for part in installation(&resolved) {
            if self.view.sight(&part).is_none_or(|sight| sight == Sight::Scratch) {
                self.show(&part, Sight::Readable);
            }
        }
        links.into_iter().for_each(|(path, target)| self.view.link(path, target));
        let mut head = Vec::new();
        File::open(resolved).ok()?.take(SCRIPT_HEAD_BYTES).read_to_end(&mut head).ok()?;
        interpreter(&String::from_utf8_lossy(&head)).map(Into::into)
    }

    /// What only some users may read is no part of the system, though root would get to see it.
    fn hide_private(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            match (metadata.permissions().mode() & 0o004 != 0, metadata.is_dir()) {
                (true, true) => self.hide_private(&entry.path()),
                (true, false) => {}
                (false, true) => self.view.show(entry.path(), Sight::HiddenFolder),
                (false, false) => self.view.show(entry.path(), Sight::HiddenFile),
            }
        }
    }
}

//! The manifest in force. Each request looks at the file's times first, so a change applies to the
//! very next call, and an idle gateway does nothing.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use larkrein_core::guard::Manifest;
use tokio::sync::Mutex;

/// Half a file can be valid and lack a condition, so it must stay the same for this long.
const SETTLE: Duration = Duration::from_millis(100);
/// CEL's parser can need more than a thread usually has, even within its limit on nesting.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// Reads and checks the manifest at `path`.
///
/// # Errors
/// Names the file, the line and the fix.
pub fn read_manifest(path: &Path) -> Result<Manifest, String> {
    let text = std::fs::read_to_string(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => {
            format!("{} is not UTF-8 text; save it as UTF-8", path.display())
        }
        _ => format!("cannot read the manifest {}: {error}", path.display()),
    })?;
    let parser = std::thread::Builder::new()
        .stack_size(PARSER_STACK_BYTES)
        .spawn(move || Manifest::parse(&text));
    let parsed = parser.ok().and_then(|parser| parser.join().ok());
    let parsed = parsed.ok_or_else(|| format!("the parser failed on {}", path.display()))?;
    parsed.map_err(|error| format!("{}, {error}", path.display()))
}

type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

pub(crate) struct ManifestFile {
    path: PathBuf,
    in_force: Mutex<(Stamp, Arc<Manifest>)>,
}

impl ManifestFile {
    pub(crate) fn open(path: PathBuf) -> Result<Self, String> {
        let in_force = Mutex::new((stamp(&path), Arc::new(read_manifest(&path)?)));
        Ok(Self { path, in_force })
    }

    pub(crate) async fn current(&self) -> Arc<Manifest> {
        let mut in_force = self.in_force.lock().await;
        match reread(&self.path, &mut in_force.0).await {
            Some(Ok(manifest)) => {
                tracing::info!("the manifest was reloaded");
                in_force.1 = Arc::new(manifest);
            }
            Some(Err(error)) => tracing::error!("the old manifest stays in force: {error}"),
            None => {}
        }
        in_force.1.clone()
    }
}

/// The file as it is now, if it has changed since it was `known` and has come to rest.
async fn reread(path: &Path, known: &mut Stamp) -> Option<Result<Manifest, String>> {
    let seen = stamp(path);
    if seen == *known {
        return None;
    }
    tokio::time::sleep(SETTLE).await;
    let owned = path.to_owned();
    let read = tokio::task::spawn_blocking(move || read_manifest(&owned)).await;
    (stamp(path) == seen).then(|| {
        *known = seen;
        read.unwrap_or_else(|error| Err(error.to_string()))
    })
}

struct Candidate {
    path: PathBuf,
    stamp: Stamp,
    manifest: Option<Arc<Manifest>>,
}

/// The manifest on trial. An outdated one would mislead, so a wrong file leaves none.
#[derive(Default)]
pub(crate) struct CandidateFile(Mutex<Option<Candidate>>);

impl CandidateFile {
    pub(crate) async fn open(&self, path: PathBuf) {
        // No file has this stamp, so that even its absence is reported.
        *self.0.lock().await = Some(Candidate { path, stamp: Some((0, 0, 0, 0)), manifest: None });
        self.current().await;
    }

    /// A call that finds another reading the file goes untried rather than wait.
    pub(crate) async fn current(&self) -> Option<Arc<Manifest>> {
        let mut candidate = self.0.try_lock().ok()?;
        let Candidate { path, stamp, manifest } = candidate.as_mut()?;
        // Reading a pipe or a device may never end.
        if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            return None;
        }
        if let Some(read) = reread(path, stamp).await {
            match &read {
                Ok(_) => tracing::info!("{} is tried as a candidate", path.display()),
                Err(error) => tracing::warn!("no candidate is tried: {error}"),
            }
            *manifest = read.ok().map(Arc::new);
        }
        manifest.clone()
    }
}

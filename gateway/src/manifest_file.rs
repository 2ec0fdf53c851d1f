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
        let seen = stamp(&self.path);
        if seen != in_force.0 {
            tokio::time::sleep(SETTLE).await;
            let path = self.path.clone();
            let read = tokio::task::spawn_blocking(move || read_manifest(&path)).await;
            if stamp(&self.path) == seen {
                in_force.0 = seen;
                match read.unwrap_or_else(|error| Err(error.to_string())) {
                    Ok(manifest) => {
                        tracing::info!("the manifest was reloaded");
                        in_force.1 = Arc::new(manifest);
                    }
                    Err(error) => tracing::error!("the old manifest stays in force: {error}"),
                }
            }
        }
        in_force.1.clone()
    }
}

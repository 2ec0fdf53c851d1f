//! Single files that leave a workspace for the chat, or arrive in it from there.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use larkrein_core::ports::{FileError, WorkspaceFile};

use super::INBOX;
use super::folder::Folder;

const INBOX_AGE_LIMIT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) fn read(
    workspace: &Path,
    typed: &Path,
    limit_bytes: usize,
) -> Result<WorkspaceFile, FileError> {
    let wanted = workspace.join(typed);
    let path = wanted.canonicalize().map_err(|error| {
        // The answer must not tell what exists outside.
        let nearest = wanted.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        match nearest {
            Some(nearest) if nearest.starts_with(workspace) => classify(error),
            _ => FileError::Outside,
        }
    })?;
    let inside = path.strip_prefix(workspace).map_err(|_| FileError::Outside)?;
    if path == workspace {
        return Err(FileError::NotAFile);
    }
    let bytes = Folder::open(workspace)
        .and_then(|root| root.holder_of(inside))
        .and_then(|(folder, name)| read_within(&folder.open_file(name)?, limit_bytes as u64))
        .map_err(classify)?;
    Ok(WorkspaceFile { path, bytes: bytes.into() })
}

/// Fails with `FileTooLarge` over the limit, even if the file grows meanwhile.
fn read_within(file: &File, limit_bytes: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    if length <= limit_bytes {
        let mut bytes = Vec::with_capacity(length as usize);
        if file.take(limit_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 <= limit_bytes {
            return Ok(bytes);
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}

fn classify(error: io::Error) -> FileError {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
            FileError::Missing
        }
        ErrorKind::InvalidInput => FileError::NotAFile,
        ErrorKind::FileTooLarge => FileError::TooLarge,
        _ => FileError::Refused,
    }
}

pub(super) fn save(
    workspace: &Path,
    folder: &str,
    name: &str,
    bytes: &[u8],
) -> Result<PathBuf, FileError> {
    if [folder, name].iter().any(|part| Path::new(part).file_name() != Some(part.as_ref())) {
        return Err(FileError::Outside);
    }
    let write = || {
        let inbox = Folder::open(workspace)?.create(INBOX.as_ref())?;
        inbox.put_file(".gitignore".as_ref(), b"*\n", |_| Ok(()))?;
        clear_old(&inbox)?;
        // The stored prompt will name this file, so it has to outlast a power cut as well.
        inbox.create(folder.as_ref())?.put_file(name.as_ref(), bytes, File::sync_data)
    };
    write().map_err(|_| FileError::Refused)?;
    Ok(workspace.join(INBOX).join(folder).join(name))
}

fn clear_old(inbox: &Folder) -> io::Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let oldest = now.saturating_sub(INBOX_AGE_LIMIT).as_secs();
    for name in inbox.names()? {
        if inbox.stat(&name).is_ok_and(|stat| i128::from(stat.st_mtime) < oldest.into()) {
            // What cannot go now is tried again with the next file.
            let _ = inbox.remove_tree(&name, Folder::remove_file);
        }
    }
    Ok(())
}

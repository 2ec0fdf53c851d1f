//! Uploads and downloads.

use axum::http::header;
use axum::response::IntoResponse;
use serde_json::json;

use super::{Outcome, Refusal, Request, success};
use crate::feishu::world::World;

const MB: usize = 1 << 20;
const FILE_TYPES: [&str; 7] = ["stream", "opus", "mp4", "pdf", "doc", "xls", "ppt"];

/// The media type of a picture in a format that Feishu takes.
pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    let signatures: [(usize, &[u8], _); 9] = [
        (0, b"\x89PNG\r\n\x1a\n", "image/png"),
        (0, b"\xff\xd8\xff", "image/jpeg"),
        (0, b"GIF8", "image/gif"),
        (8, b"WEBP", "image/webp"),
        (0, b"BM", "image/bmp"),
        (0, b"\0\0\x01\0", "image/x-icon"),
        (0, b"II*\0", "image/tiff"),
        (0, b"MM\0*", "image/tiff"),
        (4, b"ftyphei", "image/heic"),
    ];
    let fits =
        |at, signature| bytes.get(at..).is_some_and(|rest: &[u8]| rest.starts_with(signature));
    signatures.into_iter().find_map(|(at, signature, kind)| fits(at, signature).then_some(kind))
}

/// Whether a PNG or GIF declares more pixels a side than Feishu takes.
fn has_too_many_pixels(bytes: &[u8]) -> bool {
    match (image_type(bytes), bytes.get(6..10), bytes.get(12..24)) {
        (Some("image/gif"), Some(sides), _) => {
            sides.as_chunks().0.iter().any(|side| u16::from_le_bytes(*side) > 2000)
        }
        (Some("image/png"), _, Some([b'I', b'H', b'D', b'R', sides @ ..])) => {
            sides.as_chunks().0.iter().any(|side| u32::from_be_bytes(*side) > 12_000)
        }
        _ => false,
    }
}

fn check_size(bytes: &[u8], limit: usize) -> Result<(), Refusal> {
    match bytes.len() {
        0 => Err(Refusal::new(234010, "File's size can't be 0")),
        size if size > limit => Err(Refusal::new(234006, "The file size exceeds the max value")),
        _ => Ok(()),
    }
}

impl World {
    pub(super) fn upload_image(&mut self, request: &Request) -> Outcome {
        if request.field("image_type")? != b"message" {
            return Err(Refusal::violation(234001, "image_type must be message"));
        }
        let bytes = request.field("image")?;
        check_size(bytes, 10 * MB)?;
        image_type(bytes).ok_or(Refusal::new(234011, "Can't recognize the image format"))?;
        if has_too_many_pixels(bytes) {
            return Err(Refusal::new(234039, "Image resolution exceeds the limit"));
        }
        success(json!({ "image_key": self.upload("img_v3_", "image", "", bytes) }))
    }

    pub(super) fn upload_file(&mut self, request: &Request) -> Outcome {
        let text = |name| request.field(name).map(String::from_utf8_lossy);
        let (kind, name, bytes) = (text("file_type")?, text("file_name")?, request.field("file")?);
        if !FILE_TYPES.contains(&&*kind) || name.is_empty() {
            return Err(Refusal::violation(234001, "file_type or file_name is invalid"));
        }
        check_size(bytes, 30 * MB)?;
        success(json!({ "file_key": self.upload("file_v3_", &kind, &name, bytes) }))
    }

    fn upload(&mut self, prefix: &str, kind: &str, name: &str, bytes: &[u8]) -> String {
        let key = self.new_id(prefix);
        self.keep(key.clone(), name.into(), bytes.into());
        self.uploads.insert(key.clone(), kind.into());
        key
    }

    pub(super) fn download(&self, request: &Request) -> Outcome {
        let message = &self.messages[self.standing_target(request)?];
        if matches!(message.kind.as_str(), "sticker" | "folder" | "interactive" | "merge_forward") {
            return Err(Refusal::new(234043, "Unsupported message type"));
        }
        let is_image = request.part.starts_with("img_");
        if request.query("type") != if is_image { "image" } else { "file" } {
            return Err(Refusal::violation(234001, "type does not fit the key"));
        }
        let resource = message.resources.iter().find(|resource| resource.key == request.part);
        let bytes = &resource.ok_or(Refusal::new(234003, "File not in message"))?.bytes;
        if bytes.len() > 100 * MB {
            return Err(Refusal::new(234037, "Downloaded file size exceeds limit"));
        }
        let kind = image_type(bytes).unwrap_or("application/octet-stream");
        Ok(([(header::CONTENT_TYPE, kind)], bytes.clone()).into_response())
    }
}
